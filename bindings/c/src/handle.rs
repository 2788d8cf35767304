//! Handles. C sees a pointer, but it is a number that is never used twice, so a wrong one is
//! noticed instead of followed.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

use crate::memory::Out;
use crate::status::{Failure, Outcome, PulseStatus};

static NEXT: AtomicUsize = AtomicUsize::new(1);

/// The live objects of one kind. A call holds its object, so freeing it on another thread is safe.
pub(crate) struct Table<T> {
    kind: &'static str,
    objects: RwLock<BTreeMap<usize, Arc<T>>>,
    /// Ends any call on the object that is waiting.
    interrupt: fn(&T),
}

impl<T> Table<T> {
    pub(crate) const fn new(kind: &'static str) -> Self {
        Self::interruptible(kind, |_| {})
    }

    pub(crate) const fn interruptible(kind: &'static str, interrupt: fn(&T)) -> Self {
        Self { kind, objects: RwLock::new(BTreeMap::new()), interrupt }
    }

    /// Writes the handle of what `make` returns to `out`, or null if it fails.
    pub(crate) unsafe fn create(
        &self,
        out: *mut *mut T,
        make: impl FnOnce() -> Outcome<T>,
    ) -> Outcome {
        let out = Out::new(out, self.kind)?;
        out.set(std::ptr::null_mut());
        let object = Arc::new(make()?);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        self.objects.write().unwrap_or_else(PoisonError::into_inner).insert(number, object);
        out.set(std::ptr::without_provenance_mut(number));
        Ok(())
    }

    pub(crate) fn get(&self, handle: *const T) -> Outcome<Arc<T>> {
        let objects = self.objects.read().unwrap_or_else(PoisonError::into_inner);
        objects.get(&handle.addr()).cloned().ok_or_else(|| self.unknown(handle))
    }

    pub(crate) fn free(&self, handle: *const T) -> Outcome {
        // Dropping may block, so it happens after the lock is released.
        let object =
            self.objects.write().unwrap_or_else(PoisonError::into_inner).remove(&handle.addr());
        let object = object.ok_or_else(|| self.unknown(handle))?;
        (self.interrupt)(&object);
        Ok(())
    }

    fn unknown(&self, handle: *const T) -> Failure {
        let problem = if handle.is_null() { "is null" } else { "was freed, or never was one" };
        Failure::new(PulseStatus::InvalidHandle, format!("the {} handle {problem}", self.kind))
    }
}

/// A [`Table`] of any kind.
pub(crate) trait AnyTable {
    fn count(&self) -> usize;
    fn clear(&self);
}

impl<T> AnyTable for Table<T> {
    fn count(&self) -> usize {
        self.objects.read().unwrap_or_else(PoisonError::into_inner).len()
    }

    fn clear(&self) {
        let objects =
            std::mem::take(&mut *self.objects.write().unwrap_or_else(PoisonError::into_inner));
        objects.values().for_each(|object| (self.interrupt)(object));
    }
}

pub(crate) fn tables() -> impl Iterator<Item = &'static dyn AnyTable> {
    let tables: [&'static dyn AnyTable; _] = [
        #[cfg(feature = "voice")]
        &crate::client::voice::MICROPHONES,
        #[cfg(feature = "voice")]
        &crate::client::voice::OUTPUTS,
        #[cfg(feature = "client")]
        &crate::client::CLIENTS,
        &crate::cluster::node::NODES,
        &crate::cluster::bundle::BUNDLES,
        &crate::cluster::layout::LAYOUTS,
    ];
    tables.into_iter()
}

/// An object that a panic left half changed is not used again.
pub(crate) fn lock<T>(object: &Mutex<T>) -> Outcome<MutexGuard<'_, T>> {
    let cause = "an earlier call on this handle panicked; free it";
    object.lock().map_err(|_| Failure::new(PulseStatus::Panic, cause))
}
