mod archive;
mod log;
mod memories;
mod support;
