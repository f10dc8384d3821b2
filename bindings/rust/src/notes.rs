//! Describing code while it is assembled.

use crate::ffi::Text;
use crate::{sys, Scope, Wants};

/// Lines, IR and frames for one function at a time. A note applies from its offset up to the next
/// of its kind, and one that nobody wants costs only a test.
pub struct Notes {
    raw: *mut sys::jitscope_notes, // NULL ignores every call
    _scope: Scope,
}

// SAFETY: notes belong to one thread at a time, and `&mut self` sees to that.
unsafe impl Send for Notes {}

impl Scope {
    /// Empty notes, for [`Code::notes`](crate::Code::notes).
    pub fn notes(&self) -> Notes {
        Notes { raw: unsafe { sys::jitscope_notes_new(self.as_raw()) }, _scope: self.clone() }
    }
}

impl Drop for Notes {
    fn drop(&mut self) {
        unsafe { sys::jitscope_notes_free(self.raw) }
    }
}

impl Notes {
    /// The handle for the calls in [`sys`]. Do not free it.
    pub fn as_raw(&self) -> *mut sys::jitscope_notes {
        self.raw
    }

    fn wants(&self, detail: Wants) -> bool {
        !self.raw.is_null() && unsafe { detail.is_in(self.raw) }
    }

    /// Empties them for the next function, which gets the detail that is wanted now.
    pub fn reset(&mut self) {
        unsafe { sys::jitscope_notes_reset(self.raw) }
    }

    /// Lines and columns count from 1, and 0 is unknown. In inlined code, give the callee's line.
    pub fn line(&mut self, offset: usize, file: &str, line: u32, column: u32) {
        if self.wants(Wants::LINES) {
            let file = Text::new(file);
            unsafe { sys::jitscope_notes_line(self.raw, offset, file.as_ptr(), line, column) }
        }
    }

    /// Declares an inlined call, made at that position in `parent`: an earlier result, or 0.
    pub fn call(&mut self, parent: u32, name: &str, file: &str, line: u32, column: u32) -> u32 {
        if !self.wants(Wants::LINES) {
            return 0;
        }
        let (name, file) = (Text::new(name), Text::new(file));
        unsafe {
            sys::jitscope_notes_call(self.raw, parent, name.as_ptr(), file.as_ptr(), line, column)
        }
    }

    /// From here on the code belongs to that inlined call; 0 returns to the function itself.
    pub fn inlined(&mut self, offset: usize, call: u32) {
        unsafe { sys::jitscope_notes_inlined(self.raw, offset, call) }
    }

    /// An IR instruction as text.
    pub fn ir(&mut self, offset: usize, text: &str) {
        if self.wants(Wants::IR) {
            unsafe { sys::jitscope_notes_ir(self.raw, offset, Text::new(text).as_ptr()) }
        }
    }

    /// An IR instruction as an index into the names of [`Scope::add_opcodes`].
    pub fn op(&mut self, offset: usize, opcode: u32, operands: &str) {
        if self.wants(Wants::IR) {
            let operands = Text::new(operands);
            unsafe { sys::jitscope_notes_op(self.raw, offset, opcode, operands.as_ptr()) }
        }
    }

    /// From here on the code is an entry of its own. An empty name is that of the whole.
    pub fn range(&mut self, offset: usize, name: &str) {
        unsafe { sys::jitscope_notes_range(self.raw, offset, Text::new(name).as_ptr()) }
    }

    /// From here on the frame address is `register`, such as [`sys::JITSCOPE_X64_RSP`], plus
    /// `distance`.
    ///
    /// # Safety
    /// With the `unwind` output, a panic restores registers as frame notes say. So they must be true
    /// of the code at every address for which they are reported, or to which it is moved.
    pub unsafe fn frame(&mut self, offset: usize, register: u32, distance: i32) {
        sys::jitscope_notes_frame(self.raw, offset, register, distance)
    }

    /// From here on the caller's `register` is stored at the frame address plus `distance`.
    ///
    /// # Safety
    /// As for [`frame`](Self::frame).
    pub unsafe fn saved(&mut self, offset: usize, register: u32, distance: i32) {
        sys::jitscope_notes_saved(self.raw, offset, register, distance)
    }

    /// The usual prologue, which sets the frame pointer, starts here.
    ///
    /// # Safety
    /// As for [`frame`](Self::frame).
    pub unsafe fn prologue(&mut self, offset: usize) {
        sys::jitscope_notes_prologue(self.raw, offset)
    }

    /// The frame is gone for these `length` bytes: a return, or a tail call.
    ///
    /// # Safety
    /// As for [`frame`](Self::frame).
    pub unsafe fn returns(&mut self, offset: usize, length: usize) {
        sys::jitscope_notes_return(self.raw, offset, length)
    }
}
