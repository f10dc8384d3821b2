//! Live figures for `jitscope top` and Prometheus.

use std::ptr;

use crate::ffi::{check, sized, Text};
use crate::{sys, Result, Scope};

/// How a counter is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CounterKind {
    /// A level.
    Gauge,
    /// A running total, shown as a rate.
    Total,
    /// Many observations, such as compile times.
    Distribution,
}

/// A counter's values, not scaled. All but the first are for distributions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Reading {
    /// For a distribution, the number of observations.
    pub value: i64,
    pub sum: i64,
    pub min: i64,
    pub max: i64,
    pub p50: i64,
    pub p90: i64,
    pub p99: i64,
}

/// Readers see it until it is dropped. Updates are atomic and take no lock.
pub struct Counter {
    raw: *mut sys::jitscope_counter,
    _scope: Scope,
}

// SAFETY: any thread may make any call on a counter.
unsafe impl Send for Counter {}
unsafe impl Sync for Counter {}

impl Scope {
    /// `name` has up to 63 letters, digits and any of `_-.`. A value times `scale` is in `unit`.
    pub fn counter(
        &self,
        name: &str,
        kind: CounterKind,
        unit: &str,
        scale: f64,
    ) -> Result<Counter> {
        let (name, unit) = (Text::new(name), Text::new(unit));
        let mut opts = sized!(jitscope_counter_opts);
        opts.kind = kind as u32;
        opts.scale = scale;
        opts.name = name.as_ptr();
        opts.unit = unit.as_ptr();
        let mut raw = ptr::null_mut();
        check(unsafe { sys::jitscope_counter_new(self.as_raw(), &opts, &mut raw) })?;
        Ok(Counter { raw, _scope: self.clone() })
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        unsafe { sys::jitscope_counter_release(self.raw) };
    }
}

impl Counter {
    /// For a gauge or a total.
    pub fn add(&self, amount: i64) {
        unsafe { sys::jitscope_counter_add(self.raw, amount) }
    }

    /// For a gauge or a total.
    pub fn set(&self, value: i64) {
        unsafe { sys::jitscope_counter_set(self.raw, value) }
    }

    /// For a distribution.
    pub fn observe(&self, value: i64) {
        unsafe { sys::jitscope_counter_observe(self.raw, value) }
    }

    /// Its values now.
    pub fn read(&self) -> Result<Reading> {
        let mut reading = sized!(jitscope_reading);
        check(unsafe { sys::jitscope_counter_read(self.raw, &mut reading) })?;
        let sys::jitscope_reading { value, sum, min, max, p50, p90, p99, .. } = reading;
        Ok(Reading { value, sum, min, max, p50, p90, p99 })
    }
}
