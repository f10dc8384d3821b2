//! The same JIT as a cdylib. Build it with `--features gdb-symbols`, so that it can be stripped.

#[path = "count_down.rs"]
mod count_down;

/// Gives 0 if the JIT ran.
#[no_mangle]
pub extern "C" fn plugin_run() -> i32 {
    count_down::main().is_err().into()
}
