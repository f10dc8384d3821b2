//! The call stack of a VM's guest. The library reads the VM's memory only with system calls, so a
//! wrong description ends a walk and does no harm.

use std::marker::PhantomData;
use std::os::raw::c_void;
use std::{mem, ptr};

use crate::ffi::{check, sized, Text};
use crate::{sys, Frame, Result, Scope};

/// A way from an address to a value: C's `jitscope_path`. The default is "not given".
#[derive(Clone, Copy)]
pub struct Route(sys::jitscope_path);

impl Default for Route {
    fn default() -> Self {
        Self(unsafe { mem::zeroed() })
    }
}

impl Route {
    /// For each offset in turn: add it, and load a pointer from there.
    ///
    /// # Panics
    /// With more than [`sys::JITSCOPE_MAX_LOADS`] offsets.
    pub fn loads(offsets: &[i32]) -> Self {
        let mut route = Self::default();
        route.0.offsets[..sys::JITSCOPE_MAX_LOADS as usize][..offsets.len()]
            .copy_from_slice(offsets);
        route.0.count = offsets.len() as u32;
        route
    }

    /// The last load is of an unsigned integer of 1, 2, 4 or 8 bytes.
    pub fn width(mut self, bytes: u32) -> Self {
        self.0.width = bytes;
        self
    }

    /// Keeps only these bits of the last load.
    pub fn mask(mut self, mask: u64) -> Self {
        self.0.mask = mask;
        self
    }

    /// Adds this at the end.
    pub fn plus(mut self, offset: i32) -> Self {
        self.0.offsets[self.0.count as usize] = offset;
        self
    }
}

/// Where a VM keeps its frames. `struct jitscope_guest` describes each field.
#[derive(Clone, Copy, Default)]
#[allow(missing_docs)]
pub struct Guest {
    /// The running frame's position is stored only before calls.
    pub lazy: bool,
    pub interpreter: usize,
    pub interpreter_length: usize,
    pub stack: Route,
    pub top: Route,
    pub end: Route,
    pub resumer: Route,
    pub next: Route,
    pub function: Route,
    pub position: Route,
    pub native: Route,
    pub entry: Route,
    pub compiled: Route,
}

/// A function of the guest, which needs no machine code.
#[derive(Clone, Copy, Default)]
#[allow(missing_docs)]
pub struct GuestFunction<'a> {
    /// What [`Guest::function`] gives for its frames; not 0.
    pub id: usize,
    pub name: &'a str,
    pub file: &'a str,
    pub line: u32,
    pub column: u32,
    /// Its first position: the address of its bytecode, or 0 for an index.
    pub start: usize,
    /// A position outside it has no line.
    pub length: u32,
    /// Offsets from `start`, in order, each with its line.
    pub lines: &'a [(u32, u32)],
}

/// While it lasts, the thread that made it has a root.
#[must_use = "dropping it forgets the root"]
pub struct GuestThread(Scope, PhantomData<*const ()>);

impl Drop for GuestThread {
    fn drop(&mut self) {
        unsafe { sys::jitscope_guest_thread(self.0.as_raw(), ptr::null()) };
    }
}

impl Scope {
    /// Describes the guest's stacks, once.
    pub fn guest_declare(&self, guest: &Guest) -> Result {
        let raw = sys::jitscope_guest {
            flags: if guest.lazy { sys::JITSCOPE_GUEST_LAZY } else { 0 },
            interpreter: guest.interpreter as u64,
            interpreter_length: guest.interpreter_length as u64,
            stack: guest.stack.0,
            top: guest.top.0,
            end: guest.end.0,
            resumer: guest.resumer.0,
            next: guest.next.0,
            function: guest.function.0,
            position: guest.position.0,
            native: guest.native.0,
            entry: guest.entry.0,
            compiled: guest.compiled.0,
            ..sized!(jitscope_guest)
        };
        check(unsafe { sys::jitscope_guest_declare(self.as_raw(), &raw) })
    }

    /// Says where the calling thread's stack is found.
    pub fn guest_thread(&self, root: usize) -> Result<GuestThread> {
        check(unsafe { sys::jitscope_guest_thread(self.as_raw(), root as *const c_void) })?;
        Ok(GuestThread(self.clone(), PhantomData))
    }

    /// Call before the function can run. It replaces any function of that id.
    pub fn guest_add(&self, function: &GuestFunction) -> Result {
        let (name, file) = (Text::new(function.name), Text::new(function.file));
        let row = |&(offset, line)| sys::jitscope_guest_line { offset, line };
        let lines = Vec::from_iter(function.lines.iter().map(row));
        let raw = sys::jitscope_guest_function {
            line_count: lines.len().try_into().unwrap_or(u32::MAX),
            id: function.id as u64,
            start: function.start as u64,
            name: name.as_ptr(),
            file: file.as_ptr(),
            lines: lines.as_ptr(),
            length: function.length,
            line: function.line,
            column: function.column,
            ..sized!(jitscope_guest_function)
        };
        check(unsafe { sys::jitscope_guest_add(self.as_raw(), &raw) })
    }

    /// Call before the id is used again.
    pub fn guest_remove(&self, id: usize) -> Result {
        check(unsafe { sys::jitscope_guest_remove(self.as_raw(), id as u64) })
    }

    /// Fills `frames` with the calling thread's guest frames, innermost first, and gives those that
    /// it filled. It is safe to call in a signal handler.
    pub fn guest_stack<'a>(&self, frames: &'a mut [Frame]) -> &'a [Frame] {
        let (first, capacity) = (frames.as_mut_ptr().cast(), frames.len());
        let count = unsafe { sys::jitscope_guest_stack(self.as_raw(), first, capacity) };
        &frames[..count.max(0) as usize]
    }
}
