//! Report JIT code once, and see it in perf, GDB, LLDB, VTune and `jitscope record`.
//!
//! ```
//! use jitscope::{Code, Scope};
//!
//! let scope = Scope::open("toy")?;
//! let machine_code = [0x90, 0xc3];
//! scope.add_code(&Code::new(&machine_code, "answer").tier("Baseline"))?;
//!
//! let hit = scope.lookup(machine_code.as_ptr() as usize + 1).unwrap();
//! assert_eq!(hit.name(), "answer");
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! A method is the C call of the same name, and `jitscope.h` is the reference. As in C, text ends at
//! its first NUL. Every handle keeps its scope open, and the last one to be dropped closes it.
//! [`sys`] and [`Scope::as_raw`] reach the few calls that have no method.
#![warn(missing_docs)]

mod code;
mod counter;
mod event;
mod ffi;
mod follow;
#[cfg(all(feature = "gdb-symbols", unix))]
mod gdb_symbols;
mod guest;
mod lookup;
mod notes;
mod profile;
mod scope;
pub mod sys;

pub use code::{Code, Kind};
pub use counter::{Counter, CounterKind, Reading};
pub use event::{Event, EventKind};
pub use ffi::{Error, Result};
pub use follow::{Change, Record, Subscription};
pub use guest::{Guest, GuestFunction, GuestThread, Route};
pub use lookup::{Frame, Hit};
pub use notes::Notes;
pub use profile::{Profile, ProfileShape, Site, Value};
pub use scope::{Detail, Options, Scope, Status, Wants};
