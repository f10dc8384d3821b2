//! Hearing of each change to the code.

use std::borrow::Cow;
use std::os::raw::c_void;

use crate::ffi::{borrow, check, or_abort, sized};
use crate::{sys, Event, Result, Scope, Wants};

/// An entry of the registry, for the length of a callback.
#[derive(Clone, Copy)]
pub struct Record<'a>(&'a sys::jitscope_record);

impl<'a> Record<'a> {
    /// Its addresses.
    pub fn range(&self) -> std::ops::Range<u64> {
        self.0.start..self.0.start.saturating_add(self.0.length)
    }

    /// Its name, as it was reported.
    pub fn name(&self) -> Cow<'a, str> {
        unsafe { borrow(self.0.name) }
    }

    /// `tier: name (file:line:column)`, less the parts that were not given.
    pub fn label(&self) -> Cow<'a, str> {
        unsafe { borrow(self.0.label) }
    }

    /// All its fields and tables.
    pub fn as_raw(&self) -> &'a sys::jitscope_record {
        self.0
    }
}

/// What a subscriber hears.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Change<'a> {
    /// New code. Whatever it evicts has had its `Remove`.
    Add(Record<'a>),
    /// The first record became the second.
    Move(Record<'a>, Record<'a>),
    /// The code is gone.
    Remove(Record<'a>),
    /// With [`Wants::EVENTS`], what was given to [`Scope::add_event`].
    Event(&'a Event<'a>),
}

type Callback = Box<dyn FnMut(Change) + Send>;

unsafe extern "C" fn tell(callback: *mut c_void, event: *const sys::jitscope_event) {
    let call = |change: Change| or_abort(|| (*callback.cast::<Callback>())(change));
    let event = &*event;
    let change = match event.r#type {
        sys::JITSCOPE_EVENT_ADD => Change::Add(Record(&*event.record)),
        sys::JITSCOPE_EVENT_MOVE => Change::Move(Record(&*event.old), Record(&*event.record)),
        sys::JITSCOPE_EVENT_REMOVE => Change::Remove(Record(&*event.record)),
        sys::JITSCOPE_EVENT_COMPILER => {
            return Event::with_raw(&*event.compiler, |event| call(Change::Event(event)));
        }
        _ => return,
    };
    call(change);
}

/// Unsubscribes when it is dropped, unless that happens inside a callback of the same scope.
#[must_use = "dropping it unsubscribes"]
pub struct Subscription {
    callback: *mut Callback,
    scope: Scope,
}

// SAFETY: the callback is `Send`, and runs only under the scope's lock.
unsafe impl Send for Subscription {}
unsafe impl Sync for Subscription {}

impl Drop for Subscription {
    fn drop(&mut self) {
        let scope = self.scope.as_raw();
        if unsafe { sys::jitscope_unsubscribe(scope, Some(tell), self.callback.cast()) } == 0 {
            drop(unsafe { Box::from_raw(self.callback) });
        }
    }
}

impl Scope {
    /// Passes all live code to `callback`, and then each change, with no gap and no duplicate. It
    /// runs under the scope's lock, so it may only look addresses up. A panic in it aborts.
    pub fn subscribe(
        &self,
        wants: Wants,
        callback: impl FnMut(Change) + Send + 'static,
    ) -> Result<Subscription> {
        let callback = Box::into_raw(Box::new(Box::new(callback) as Callback));
        let mut subscriber = sized!(jitscope_subscriber);
        subscriber.replay = sys::JITSCOPE_REPLAY_LIVE;
        subscriber.wants = wants.0;
        subscriber.callback = Some(tell);
        subscriber.context = callback.cast();
        if let Err(error) = check(unsafe { sys::jitscope_subscribe(self.as_raw(), &subscriber) }) {
            drop(unsafe { Box::from_raw(callback) });
            return Err(error);
        }
        Ok(Subscription { callback, scope: self.clone() })
    }
}
