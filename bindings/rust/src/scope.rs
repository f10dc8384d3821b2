//! Opening a scope, and its outputs.

use std::ops::BitOr;
use std::os::raw::{c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::Arc;
use std::{mem, ptr, slice};

use crate::ffi::{borrow, check, from_array, or_abort, sized, Text};
use crate::{sys, Error, Result};

/// How much is recorded about each piece of code. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Detail {
    /// `Src` for outputs, and only names while there is none.
    #[default]
    Default,
    /// Name, tier, kind and position.
    Func,
    /// Source lines, inlined calls and frames.
    Src,
    /// IR instructions.
    Ir,
    /// Their operands.
    IrOps,
}

/// Kinds of detail, which `|` combines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wants(pub(crate) u32);

impl Wants {
    /// Source lines, inlined calls and source text.
    pub const LINES: Self = Self(sys::JITSCOPE_LINES);
    /// IR text and opcodes.
    pub const IR: Self = Self(sys::JITSCOPE_IR);
    /// The operand text of opcodes.
    pub const OPERANDS: Self = Self(sys::JITSCOPE_OPERANDS);
    /// Frame notes or an `.eh_frame`.
    pub const FRAMES: Self = Self(sys::JITSCOPE_FRAMES);
    /// For [`Scope::subscribe`] alone: compiler events too.
    pub const EVENTS: Self = Self(sys::JITSCOPE_EVENTS);

    /// # Safety
    /// `object` is a live scope or notes. Both begin with their mask, as the C header relies on.
    pub(crate) unsafe fn is_in<T>(self, object: *const T) -> bool {
        (*object.cast::<AtomicU32>()).load(Ordering::Relaxed) & self.0 != 0
    }
}

impl BitOr for Wants {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

type Log = Box<dyn Fn(Error, &str) + Send + Sync>;

/// What [`Scope::open`] leaves at its default.
#[derive(Default)]
pub struct Options<'a> {
    name: &'a str,
    detail: Detail,
    outputs: &'a str,
    dir: Option<&'a Path>,
    log: Option<Arc<Log>>,
}

impl<'a> Options<'a> {
    /// `name` is that of the JIT, for messages and outside readers.
    pub fn new(name: &'a str) -> Self {
        Self { name, ..Self::default() }
    }

    /// The detail to keep even while no output is open.
    pub fn detail(self, detail: Detail) -> Self {
        Self { detail, ..self }
    }

    /// Outputs to open besides those in `JITSCOPE`, in the same syntax.
    pub fn outputs(self, outputs: &'a str) -> Self {
        Self { outputs, ..self }
    }

    /// Where files go, unless `JITSCOPE_DIR` is set.
    pub fn dir(self, dir: &'a Path) -> Self {
        Self { dir: Some(dir), ..self }
    }

    /// Takes the place of `JITSCOPE_LOG`. A panic in it aborts the process.
    pub fn log(self, log: impl Fn(Error, &str) + Send + Sync + 'static) -> Self {
        Self { log: Some(Arc::new(Box::new(log))), ..self }
    }

    /// An output that cannot start goes to the log, and does not fail this call.
    pub fn open(self) -> Result<Scope> {
        unsafe extern "C" fn tell(log: *mut c_void, error: c_int, message: *const c_char) {
            or_abort(|| (*log.cast::<Log>())(Error { errno: -error }, &borrow(message)));
        }
        let (name, outputs) = (Text::new(self.name), Text::new(self.outputs));
        let dir = self.dir.map(Text::path);
        let mut opts = sized!(jitscope_opts);
        opts.detail = self.detail as u32;
        opts.name = name.as_ptr();
        opts.outputs = outputs.as_ptr();
        opts.dir = dir.as_ref().map_or(ptr::null(), Text::as_ptr);
        if let Some(log) = &self.log {
            opts.log = Some(tell);
            opts.log_context = Arc::as_ptr(log) as *mut c_void;
        }
        let mut raw = ptr::null_mut();
        check(unsafe { sys::jitscope_open(&opts, &mut raw) })?;
        Ok(Scope(Arc::new(Open { raw, log: self.log })))
    }
}

struct Open {
    raw: *mut sys::jitscope,
    log: Option<Arc<Log>>,
}

// SAFETY: any thread may make any call on a scope.
unsafe impl Send for Open {}
unsafe impl Sync for Open {}

impl Drop for Open {
    fn drop(&mut self) {
        if unsafe { sys::jitscope_close(self.raw) } < 0 {
            mem::forget(self.log.take()); // the scope may still be open
        }
    }
}

/// The state of an output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// What switched it off, if anything did.
    pub error: Option<Error>,
    /// Records that it could not take.
    pub dropped: u64,
    /// Its main file; empty if it has none.
    pub path: PathBuf,
}

/// One JIT's registry of live code, with its outputs. Clones share it.
#[derive(Clone)]
pub struct Scope(Arc<Open>);

impl Scope {
    /// Opens a scope for the JIT of that name, with the outputs that `JITSCOPE` names.
    pub fn open(name: &str) -> Result<Self> {
        Options::new(name).open()
    }

    /// The handle for the calls in [`sys`]. Do not close it.
    pub fn as_raw(&self) -> *mut sys::jitscope {
        self.0.raw
    }

    /// Whether anyone needs any of this detail now. It costs one load.
    pub fn wants(&self, detail: Wants) -> bool {
        unsafe { detail.is_in(self.as_raw()) }
    }

    /// Changes the level for code that is reported from now on.
    pub fn set_detail(&self, detail: Detail) -> Result {
        check(unsafe { sys::jitscope_set_detail(self.as_raw(), detail as u32) })
    }

    /// Writes what outputs have buffered.
    pub fn flush(&self) -> Result {
        check(unsafe { sys::jitscope_flush(self.as_raw()) })
    }

    /// Opens outputs such as `"jitdump:mode=direct,perfmap"`. Each starts with all live code.
    pub fn output_open(&self, outputs: &str) -> Result {
        check(unsafe { sys::jitscope_output_open(self.as_raw(), Text::new(outputs).as_ptr()) })
    }

    /// Flushes and closes an output. Its files stay.
    pub fn output_close(&self, name: &str) -> Result {
        check(unsafe { sys::jitscope_output_close(self.as_raw(), Text::new(name).as_ptr()) })
    }

    /// Describes an output that has been opened.
    pub fn output_status(&self, name: &str) -> Result<Status> {
        let (name, mut status) = (Text::new(name), sized!(jitscope_status));
        check(unsafe { sys::jitscope_output_status(self.as_raw(), name.as_ptr(), &mut status) })?;
        Ok(Status {
            error: check(status.error).err(),
            dropped: status.dropped,
            path: from_array(&status.path).into_owned().into(),
        })
    }

    /// A snapshot in a format such as `"perfmap"` or `"profraw:version=8"`.
    pub fn export(&self, format: &str) -> Result<Vec<u8>> {
        unsafe extern "C" fn append(
            bytes: *mut c_void,
            parts: *const sys::jitscope_part,
            count: usize,
        ) -> c_int {
            for part in (0..count).map(|i| *parts.add(i)).filter(|part| part.size > 0) {
                let part = slice::from_raw_parts(part.data.cast(), part.size);
                or_abort(|| (*bytes.cast::<Vec<u8>>()).extend_from_slice(part));
            }
            0
        }
        let (format, mut bytes) = (Text::new(format), Vec::<u8>::new());
        let context = ptr::addr_of_mut!(bytes).cast();
        check(unsafe {
            sys::jitscope_export(self.as_raw(), format.as_ptr(), Some(append), context, 0)
        })?;
        Ok(bytes)
    }

    /// Writes a snapshot by an atomic rename. In `path`, `%p` is the pid and `%h` the host name.
    pub fn export_file(&self, format: &str, path: impl AsRef<Path>) -> Result {
        let (format, path) = (Text::new(format), Text::path(path.as_ref()));
        check(unsafe { sys::jitscope_export_file(self.as_raw(), format.as_ptr(), path.as_ptr()) })
    }
}
