//! The smallest JIT, for Linux. Try: jitscope record -- target/debug/examples/count_down

use std::os::raw::{c_int, c_long, c_void};
use std::{io, mem, ptr, slice};

use jitscope::{Code, Scope};

/// Counts its argument down to 0.
#[cfg(target_arch = "aarch64")]
const LOOP: &[u8] = &[0, 4, 0, 0xf1, 0xe1, 0xff, 0xff, 0x54, 0xc0, 3, 0x5f, 0xd6];
#[cfg(not(target_arch = "aarch64"))]
const LOOP: &[u8] = &[0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3];

extern "C" {
    fn mmap(_: *mut c_void, _: usize, _: c_int, _: c_int, _: c_int, _: c_long) -> *mut c_void;
    #[cfg(target_arch = "aarch64")]
    fn __clear_cache(start: *const u8, end: *const u8);
}

fn install(machine_code: &[u8]) -> io::Result<&'static [u8]> {
    const READ_WRITE_EXECUTE: c_int = 7;
    const PRIVATE_ANONYMOUS: c_int = 0x22;
    let length = machine_code.len();
    let page =
        unsafe { mmap(ptr::null_mut(), length, READ_WRITE_EXECUTE, PRIVATE_ANONYMOUS, -1, 0) };
    if page as isize == -1 {
        return Err(io::Error::last_os_error());
    }
    let code = unsafe { slice::from_raw_parts_mut(page.cast(), length) };
    code.copy_from_slice(machine_code);
    #[cfg(target_arch = "aarch64")]
    unsafe {
        __clear_cache(code.as_ptr(), code.as_ptr_range().end);
    }
    Ok(code)
}

/// Compiles one function, reports it and runs it.
pub fn main() -> io::Result<()> {
    let scope = Scope::open("toy")?;
    let code = install(LOOP)?;
    let mut notes = scope.notes();
    notes.line(0, "toy.src", 2, 5);
    scope.add_code(&Code::new(code, "count_down").position("toy.src", 1, 1).notes(&notes))?;

    let count_down: extern "C" fn(u64) = unsafe { mem::transmute(code.as_ptr()) };
    count_down(500_000_000);
    Ok(())
}
