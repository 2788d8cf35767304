//! Where connections run: on the application's runtime, or on one thread for the whole process.

use std::io;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::runtime::Handle;
use tokio::sync::oneshot;

pub(crate) enum Runtime {
    Lent(Handle),
    Shared(Arc<Thread>),
}

/// A running thread, which ends when this is dropped.
pub(crate) struct Thread {
    handle: Handle,
    _stop: oneshot::Sender<()>,
}

impl Runtime {
    /// The process's thread, started if no driver holds it.
    pub(crate) fn shared() -> io::Result<Self> {
        static RUNNING: Mutex<Weak<Thread>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        let thread = match running.upgrade() {
            Some(thread) => thread,
            None => Arc::new(Thread::start()?),
        };
        *running = Arc::downgrade(&thread);
        Ok(Self::Shared(thread))
    }

    pub(crate) fn handle(&self) -> &Handle {
        match self {
            Self::Lent(handle) => handle,
            Self::Shared(thread) => &thread.handle,
        }
    }
}

impl Thread {
    fn start() -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        std::thread::Builder::new().name("pulse-rooms".into()).spawn(move || {
            _ = runtime.block_on(stopped);
            // A name lookup cannot be cancelled and is not worth waiting for.
            runtime.shutdown_background();
        })?;
        Ok(Self { handle, _stop: stop })
    }
}
