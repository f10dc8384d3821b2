//! Why code is slow, for `jitscope events`.

use crate::ffi::{borrow, check, sized, Text};
use crate::{sys, Result, Scope};

/// What the compiler did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// A compilation has finished.
    Compiled,
    /// One was refused or abandoned.
    CompileFailed,
    /// Running code met a wrong assumption, and is thrown away.
    Deoptimized,
    /// Running code fell back to a slower tier, and stays.
    BailedOut,
    /// Code is thrown away because something else changed.
    Invalidated,
}

/// A compiler event. Give an address, or a name, or both.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Event<'a> {
    pub kind: EventKind,
    /// In reported code, which gives the name, tier and position that are not set here; or 0.
    pub address: usize,
    /// In nanoseconds, up to now; 0 if unknown.
    pub duration: u64,
    pub name: &'a str,
    pub tier: &'a str,
    pub reason: &'a str,
    /// With `line` and `column`, where it happened.
    pub file: &'a str,
    pub line: u32,
    pub column: u32,
}

impl Event<'_> {
    /// An event with nothing else set.
    pub fn new(kind: EventKind) -> Self {
        let (name, tier, reason, file) = Default::default();
        Self { kind, address: 0, duration: 0, name, tier, reason, file, line: 0, column: 0 }
    }

    /// Ignores kinds that are newer than this crate.
    ///
    /// # Safety
    /// No text of `raw` is NULL.
    pub(crate) unsafe fn with_raw(raw: &sys::jitscope_compiler_event, take: impl FnOnce(&Event)) {
        use EventKind::*;
        let kinds = [Compiled, CompileFailed, Deoptimized, BailedOut, Invalidated];
        if let Some(&kind) = kinds.get(raw.kind as usize) {
            take(&Event {
                kind,
                address: raw.address as usize,
                duration: raw.duration,
                name: &borrow(raw.name),
                tier: &borrow(raw.tier),
                reason: &borrow(raw.reason),
                file: &borrow(raw.file),
                line: raw.line,
                column: raw.column,
            });
        }
    }
}

impl Scope {
    /// Call it after adding the event's code, and before removing it.
    pub fn add_event(&self, event: &Event) -> Result {
        let given = |text: &str| (!text.is_empty()).then(|| Text::new(text));
        let texts = [event.name, event.tier, event.reason, event.file].map(given);
        let pointer = |i: usize| texts[i].as_ref().map_or(std::ptr::null(), Text::as_ptr);
        let raw = sys::jitscope_compiler_event {
            kind: event.kind as u32,
            address: event.address as u64,
            duration: event.duration,
            name: pointer(0),
            tier: pointer(1),
            reason: pointer(2),
            file: pointer(3),
            line: event.line,
            column: event.column,
            ..sized!(jitscope_compiler_event)
        };
        check(unsafe { sys::jitscope_add_event(self.as_raw(), &raw) })
    }
}
