//! The debugger's interface. A cdylib exports only what Rust defines, so these take the place of
//! the C library's weak definitions.
#![allow(non_upper_case_globals)]

#[repr(C)]
pub struct Descriptor {
    version: u32,
    action: u32,
    entries: [usize; 2],
}

#[no_mangle]
pub static mut __jit_debug_descriptor: Descriptor =
    Descriptor { version: 1, action: 0, entries: [0; 2] };

#[no_mangle]
pub static mut __jit_debug_jitscope_lock: bool = false;

#[no_mangle]
#[inline(never)]
pub extern "C" fn __jit_debug_register_code() {
    // Debuggers keep a breakpoint here, so it must not be merged with another empty function.
    static OWN: u8 = 0;
    unsafe { std::ptr::read_volatile(&OWN) };
}
