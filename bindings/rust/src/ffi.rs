//! Errors, text and structs on their way to and from C.

use std::borrow::Cow;
use std::ffi::CStr;
use std::os::raw::{c_char, c_int};
use std::{fmt, io, slice};

/// A failed call. The scope's log says more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    /// Positive, and from the C library's `errno.h`.
    pub errno: i32,
}

/// The result of a call.
pub type Result<T = ()> = std::result::Result<T, Error>;

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        if cfg!(unix) {
            Self::from_raw_os_error(error.errno)
        } else {
            Self::new(io::ErrorKind::Other, format!("errno {}", error.errno))
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        io::Error::from(*self).fmt(formatter)
    }
}

impl std::error::Error for Error {}

pub(crate) fn check(result: c_int) -> Result {
    match result {
        0.. => Ok(()),
        _ => Err(Error { errno: -result }),
    }
}

/// A struct of the C header, zeroed and with its size set.
macro_rules! sized {
    ($name:ident) => {
        $crate::sys::$name {
            size: std::mem::size_of::<$crate::sys::$name>() as u32,
            // SAFETY: zero is valid for integers, pointers and optional functions.
            ..unsafe { std::mem::zeroed() }
        }
    };
}
pub(crate) use sized;

/// Text with a NUL. Short text needs no allocation.
pub(crate) struct Text {
    small: [u8; 128],
    large: Vec<u8>,
}

impl Text {
    pub(crate) fn new(text: impl AsRef<[u8]>) -> Self {
        let text = text.as_ref();
        let (mut small, mut large) = ([0; 128], Vec::new());
        if text.len() < small.len() {
            small[..text.len()].copy_from_slice(text);
        } else {
            large = [text, &[0]].concat();
        }
        Self { small, large }
    }

    pub(crate) fn path(path: &std::path::Path) -> Self {
        #[cfg(unix)]
        return Self::new(std::os::unix::ffi::OsStrExt::as_bytes(path.as_os_str()));
        #[cfg(not(unix))]
        return Self::new(path.to_string_lossy().as_bytes());
    }

    pub(crate) fn as_ptr(&self) -> *const c_char {
        match self.large.len() {
            0 => self.small.as_ptr().cast(),
            _ => self.large.as_ptr().cast(),
        }
    }
}

/// # Safety
/// `text` has a NUL, and lasts for `'a`.
pub(crate) unsafe fn borrow<'a>(text: *const c_char) -> Cow<'a, str> {
    CStr::from_ptr(text).to_string_lossy()
}

pub(crate) fn from_array(array: &[c_char]) -> Cow<'_, str> {
    let length = array.iter().take_while(|&&byte| byte != 0).count();
    // SAFETY: the same bytes, as unsigned ones.
    String::from_utf8_lossy(unsafe { slice::from_raw_parts(array.as_ptr().cast(), length) })
}

/// Runs a callback for C. A panic must not unwind there, since it would leave the scope locked.
pub(crate) fn or_abort<T>(callback: impl FnOnce() -> T) -> T {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(callback))
        .unwrap_or_else(|_| std::process::abort())
}
