//! Exact counts and value sites, for profile-guided optimisation.

use std::marker::PhantomData;
use std::os::raw::c_void;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::{mem, ptr, slice};

use crate::ffi::{borrow, check, sized, Text};
use crate::{sys, Result, Scope};

/// What a function's profile holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProfileShape {
    /// Change it when counters or sites change their meaning.
    pub hash: u64,
    /// At least 1.
    pub counters: u32,
    /// Sites that keep the targets of an indirect call.
    pub call_sites: u32,
    /// Sites that keep any other integers.
    pub value_sites: u32,
}

/// One function's counts and sites. They last as long as the scope.
#[derive(Clone)]
pub struct Profile {
    raw: *mut sys::jitscope_profile,
    counter_count: usize,
    _scope: Scope,
}

// SAFETY: any thread may make any call on a profile, and its sites count atomically.
unsafe impl Send for Profile {}
unsafe impl Sync for Profile {}

impl Scope {
    /// The profile of that name and hash, which is made if it is new.
    pub fn profile(&self, name: &str, shape: ProfileShape) -> Result<Profile> {
        let name = Text::new(name);
        let mut opts = sized!(jitscope_profile_opts);
        opts.flags = sys::JITSCOPE_PROFILE_ATOMIC;
        opts.hash = shape.hash;
        opts.name = name.as_ptr();
        opts.counter_count = shape.counters;
        opts.call_sites = shape.call_sites;
        opts.value_sites = shape.value_sites;
        let mut raw = ptr::null_mut();
        check(unsafe { sys::jitscope_profile_get(self.as_raw(), &opts, &mut raw) })?;
        Ok(Profile { raw, counter_count: shape.counters as usize, _scope: self.clone() })
    }

    /// Adds the counts of an earlier run's `.profraw` or `.proftext` to what profiles read.
    pub fn profiles_load(&self, path: impl AsRef<Path>) -> Result {
        let path = Text::path(path.as_ref());
        check(unsafe { sys::jitscope_profiles_load(self.as_raw(), path.as_ptr()) })
    }
}

impl Profile {
    /// They never move, so generated code can add to them directly. A build without PGO has none.
    pub fn counters(&self) -> &[AtomicU64] {
        match unsafe { sys::jitscope_profile_counters(self.raw) } {
            first if first.is_null() => &[],
            first => unsafe { slice::from_raw_parts(first.cast(), self.counter_count) },
        }
    }

    /// The totals, with those that were loaded.
    pub fn read(&self) -> Result<Vec<u64>> {
        let mut counts = vec![0; self.counter_count];
        check(unsafe { sys::jitscope_profile_read(self.raw, counts.as_mut_ptr(), counts.len()) })?;
        Ok(counts)
    }

    /// From now on a call to `entry`, which lies in reported code, is a call to this function.
    pub fn bind(&self, entry: usize) -> Result {
        check(unsafe { sys::jitscope_profile_bind(self.raw, entry as *const c_void) })
    }

    /// Call sites are numbered from 0.
    pub fn call_site(&self, index: u32) -> Option<Site<'_>> {
        self.site(sys::JITSCOPE_SITE_CALL, index)
    }

    /// Value sites are numbered from 0.
    pub fn value_site(&self, index: u32) -> Option<Site<'_>> {
        self.site(sys::JITSCOPE_SITE_VALUE, index)
    }

    fn site(&self, kind: u32, index: u32) -> Option<Site<'_>> {
        let raw = unsafe { sys::jitscope_profile_site(self.raw, kind, index) };
        (!raw.is_null()).then_some(Site(raw, PhantomData))
    }
}

/// A value that a site has kept.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Value {
    /// How often it was seen, which may be too low.
    pub count: u64,
    /// At a call site, the callee's latest entry that is live, or 0.
    pub value: u64,
    /// At a call site, the callee's name, if its entry was bound.
    pub name: Option<String>,
}

/// Keeps the most frequent of the values that it is given.
#[derive(Clone, Copy)]
pub struct Site<'a>(*mut sys::jitscope_site, PhantomData<&'a Profile>);

impl Site<'_> {
    /// The argument for [`sys::jitscope_site_record`], which generated code calls.
    pub fn as_raw(&self) -> *mut sys::jitscope_site {
        self.0
    }

    /// Counts one value, with no lock.
    pub fn record(&self, value: u64) {
        unsafe { sys::jitscope_site_record(self.0, value) }
    }

    /// Up to `count` values, the most frequent first.
    pub fn read(&self, count: usize) -> Result<Vec<Value>> {
        let mut rows: Vec<sys::jitscope_value> = vec![unsafe { mem::zeroed() }; count];
        check(unsafe {
            sys::jitscope_site_read(self.0, rows.as_mut_ptr(), count, ptr::null_mut())
        })?;
        let kept = rows.iter().filter(|row| row.count > 0).map(|row| Value {
            count: row.count,
            value: row.value,
            name: (!row.name.is_null()).then(|| unsafe { borrow(row.name) }.into_owned()),
        });
        Ok(kept.collect())
    }
}
