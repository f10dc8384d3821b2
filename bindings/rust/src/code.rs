//! Adding, moving and removing code.

use std::os::raw::c_void;
use std::{marker::PhantomData, ptr};

use crate::ffi::{check, sized, Text};
use crate::{sys, Notes, Result, Scope};

/// What a piece of code is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Kind {
    Function,
    Stub,
    InlineCache,
    Trampoline,
    Interpreter,
    Regexp,
    Wasm,
}

/// A piece of code with its detail, for [`Scope::add_code`].
#[derive(Clone, Copy)]
pub struct Code<'a> {
    raw: sys::jitscope_code,
    texts: [&'a str; 3],
    borrowed: PhantomData<(&'a [u8], &'a Notes)>,
}

impl<'a> Code<'a> {
    /// Code that runs where these bytes are.
    pub fn new(bytes: &'a [u8], name: &'a str) -> Self {
        let mut code = Self::at(bytes.as_ptr() as usize, bytes.len(), name);
        code.raw.flags = 0;
        code.raw.bytes = bytes.as_ptr().cast();
        code
    }

    /// Code that is known only by its address. The library fetches its bytes with a system call,
    /// so a wrong address does no harm.
    pub fn at(start: usize, length: usize, name: &'a str) -> Self {
        let mut raw = sized!(jitscope_code);
        raw.flags = sys::JITSCOPE_CODE_UNTRUSTED;
        raw.start = start as u64;
        raw.length = length as u64;
        Self { raw, texts: [name, "", ""], borrowed: PhantomData }
    }

    /// Where it runs, if its bytes are a scratch copy or a second mapping.
    pub fn runs_at(mut self, start: usize) -> Self {
        self.raw.start = start as u64;
        self
    }

    /// Its compiler, such as `"Baseline"`.
    pub fn tier(mut self, tier: &'a str) -> Self {
        self.texts[1] = tier;
        self
    }

    /// Where the function begins. Lines and columns count from 1, and 0 is unknown.
    pub fn position(mut self, file: &'a str, line: u32, column: u32) -> Self {
        self.texts[2] = file;
        (self.raw.line, self.raw.column) = (line, column);
        self
    }

    /// What it is for, if it is not a function.
    pub fn kind(mut self, kind: Kind) -> Self {
        self.raw.kind = kind as u32;
        self
    }

    /// Its lines, IR and frames.
    pub fn notes(mut self, notes: &'a Notes) -> Self {
        self.raw.notes = notes.as_raw();
        self
    }

    /// For notes that describe a whole buffer of functions: the address of their offset 0.
    pub fn notes_address(mut self, address: usize) -> Self {
        self.raw.notes_address = address as u64;
        self
    }

    /// Makes it one more piece of the function at that address, whose name it takes.
    pub fn part_of(mut self, address: usize) -> Self {
        self.raw.part_of = address as u64;
        self
    }

    /// Keeps one symbol, and shows the named ranges as its IR.
    pub fn ranges_as_ir(mut self) -> Self {
        self.raw.flags |= sys::JITSCOPE_CODE_RANGES_AS_IR;
        self
    }

    /// The bytes after it that will hold no other code; see [`Scope::spare`].
    pub fn spare(mut self, spare: u32) -> Self {
        self.raw.spare = spare;
        self
    }

    /// A table in place of frame notes, which was relocated for `address`.
    ///
    /// # Safety
    /// As for [`Notes::frame`].
    pub unsafe fn eh_frame(mut self, table: &'a [u8], address: usize) -> Self {
        self.raw.eh_frame = table.as_ptr().cast();
        self.raw.eh_frame_size = table.len().try_into().unwrap_or(u32::MAX);
        self.raw.eh_frame_address = address as u64;
        self
    }

    /// The result points into `texts`.
    fn with_texts(&self, [name, tier, file]: &[Text; 3]) -> sys::jitscope_code {
        let (name, tier, file) = (name.as_ptr(), tier.as_ptr(), file.as_ptr());
        sys::jitscope_code { name, tier, file, ..self.raw }
    }
}

impl Scope {
    /// Names code before it can run. It evicts every entry that it overlaps.
    pub fn add(&self, code: &[u8], name: &str) -> Result {
        let (start, name) = (code.as_ptr().cast(), Text::new(name));
        check(unsafe { sys::jitscope_add(self.as_raw(), start, code.len(), name.as_ptr()) })
    }

    /// [`add`](Self::add) with full detail. After `EBADMSG` or `ENOBUFS` the code has still been
    /// reported, with the notes that were valid.
    pub fn add_code(&self, code: &Code) -> Result {
        let texts = code.texts.map(Text::new);
        check(unsafe { sys::jitscope_add_code(self.as_raw(), &code.with_texts(&texts)) })
    }

    /// Reports many pieces of code, so that a debugger stops only once.
    pub fn add_batch(&self, codes: &[Code]) -> Result {
        let texts: Vec<_> = codes.iter().map(|code| code.texts.map(Text::new)).collect();
        let raw: Vec<_> = codes.iter().zip(&texts).map(|(c, t)| c.with_texts(t)).collect();
        check(unsafe { sys::jitscope_add_batch(self.as_raw(), raw.as_ptr(), raw.len()) })
    }

    /// How many bytes to leave free after the code, so that stock perf can unwind it.
    pub fn spare(&self, code: &Code) -> u32 {
        let texts = code.texts.map(Text::new);
        unsafe { sys::jitscope_spare(self.as_raw(), &code.with_texts(&texts)) }
    }

    /// Says that these bytes of reported code have changed. Names and notes stay.
    pub fn patch(&self, changed: &[u8]) -> Result {
        check(unsafe { sys::jitscope_patch(self.as_raw(), changed.as_ptr().cast(), changed.len()) })
    }

    /// Moves every entry inside the old range; call it after the copy. A length of 0 means the
    /// entry that starts at `from`.
    pub fn move_code(&self, from: usize, to: usize, length: usize) -> Result {
        let (from, to) = (from as *const c_void, to as *const c_void);
        check(unsafe { sys::jitscope_move(self.as_raw(), from, to, length) })
    }

    /// Removes every entry that the range touches. A length of 0 means the entry at `start`.
    pub fn remove(&self, start: usize, length: usize) -> Result {
        check(unsafe { sys::jitscope_remove(self.as_raw(), start as *const c_void, length) })
    }

    /// Names a tier's opcodes for [`Notes::op`].
    pub fn add_opcodes(&self, tier: &str, names: &[&str]) -> Result {
        let (tier, texts) = (Text::new(tier), Vec::from_iter(names.iter().map(Text::new)));
        let names = Vec::from_iter(texts.iter().map(Text::as_ptr));
        check(unsafe {
            sys::jitscope_add_opcodes(self.as_raw(), tier.as_ptr(), names.as_ptr(), names.len())
        })
    }

    /// Gives the text of a source that has no file, or with `None` forgets it.
    pub fn add_source(&self, name: &str, text: Option<&str>) -> Result {
        let (text, length) = text.map_or((ptr::null(), 0), |text| (text.as_ptr(), text.len()));
        check(unsafe {
            sys::jitscope_add_source(self.as_raw(), Text::new(name).as_ptr(), text.cast(), length)
        })
    }
}
