//! A second wall around canisters, for the day that one gets out of its Wasm sandbox.
//!
//! Both parts hold for the calling thread and for all that it starts, and for good. So a process
//! calls them before it has a second thread. Each returns why not, if the system lacks it.

#[cfg(target_os = "linux")]
mod calls;
#[cfg(target_os = "linux")]
mod files;

#[cfg(target_os = "linux")]
pub use {calls::confine_calls, files::confine_files};

#[cfg(not(target_os = "linux"))]
pub fn confine_files(_: &[std::path::PathBuf], _: &[std::path::PathBuf]) -> Result<(), String> {
    Err("Landlock is Linux's".into())
}

#[cfg(not(target_os = "linux"))]
pub fn confine_calls() -> Result<(), String> {
    Err("seccomp is Linux's".into())
}
