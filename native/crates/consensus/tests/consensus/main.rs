mod determinism;
mod faults;
mod figures;
mod ordering;
mod safety;
mod support;
