//! From an address to its name, with no lock and no allocation.

use std::borrow::Cow;
use std::os::raw::c_void;

use crate::ffi::{check, from_array, sized};
use crate::{sys, Scope};

/// A copy of what is known about an address.
pub struct Hit(sys::jitscope_hit);

// SAFETY: its one pointer is never followed.
unsafe impl Send for Hit {}
unsafe impl Sync for Hit {}

impl Hit {
    /// The addresses of the entry.
    pub fn range(&self) -> std::ops::Range<u64> {
        self.0.start..self.0.start.saturating_add(self.0.length)
    }

    /// The entry's name, cut to 255 bytes.
    pub fn name(&self) -> Cow<'_, str> {
        from_array(&self.0.name)
    }

    /// The entry's tier, which may be empty.
    pub fn tier(&self) -> Cow<'_, str> {
        from_array(&self.0.tier)
    }

    /// The innermost file, line and column of the address.
    pub fn position(&self) -> (Cow<'_, str>, u32, u32) {
        (from_array(&self.0.file), self.0.line, self.0.column)
    }

    /// The functions that are active there: 1, and 1 more for each inlined call.
    pub fn depth(&self) -> usize {
        self.0.depth as usize
    }
}

/// A function that is active at an address, and the position in it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Frame(pub(crate) sys::jitscope_frame);

impl Default for Frame {
    fn default() -> Self {
        Self(unsafe { std::mem::zeroed() })
    }
}

impl Frame {
    /// The function's name, cut to 127 bytes.
    pub fn name(&self) -> Cow<'_, str> {
        from_array(&self.0.name)
    }

    /// The file, line and column.
    pub fn position(&self) -> (Cow<'_, str>, u32, u32) {
        (from_array(&self.0.file), self.0.line, self.0.column)
    }
}

impl Scope {
    /// The entry that holds an address. It is safe to call in a signal handler.
    pub fn lookup(&self, pc: usize) -> Option<Hit> {
        self.lookup_frames(pc, &mut [])
    }

    /// As [`lookup`](Self::lookup), and fills up to [`Hit::depth`] frames, innermost first.
    pub fn lookup_frames(&self, pc: usize, frames: &mut [Frame]) -> Option<Hit> {
        let mut hit = sized!(jitscope_hit);
        hit.frames = frames.as_mut_ptr().cast();
        hit.frame_capacity = frames.len();
        check(unsafe { sys::jitscope_lookup(self.as_raw(), pc as *const c_void, &mut hit) })
            .ok()?;
        Some(Hit(hit))
    }
}
