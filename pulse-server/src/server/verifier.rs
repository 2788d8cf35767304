//! A thread that checks one driver's signatures, so that sign-ins do not delay its ticks.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};

use mio::Waker;
use pulse_core::Instant;

use crate::{CheckedSignature, Relay, SignatureCheck};

/// The other checks wait in the relay, which drops those of clients that leave.
const MAX_IN_FLIGHT: usize = 64;

/// The thread ends when this is dropped.
pub(super) struct Verifier {
    checks: Sender<SignatureCheck>,
    results: Receiver<CheckedSignature>,
    in_flight: usize,
}

impl Verifier {
    pub(super) fn spawn(waker: Arc<Waker>) -> io::Result<Self> {
        let (checks, inbox) = channel::<SignatureCheck>();
        let (outbox, results) = channel();
        std::thread::Builder::new().name("pulse-verifier".into()).spawn(move || {
            for check in inbox {
                if outbox.send(check.run()).is_err() {
                    return;
                }
                super::wake(&waker);
            }
        })?;
        Ok(Self { checks, results, in_flight: 0 })
    }

    /// Gives the relay the finished checks, and takes new ones from it.
    pub(super) fn exchange(&mut self, now: Instant, relay: &mut Relay) -> io::Result<()> {
        let stopped = || io::Error::other("the thread that checks signatures has stopped");
        while self.in_flight > 0 {
            match self.results.try_recv() {
                Ok(checked) => relay.handle_signature(now, checked),
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => return Err(stopped()),
            }
            self.in_flight -= 1;
        }
        while self.in_flight < MAX_IN_FLIGHT
            && let Some(check) = relay.poll_signature_check()
        {
            self.checks.send(check).map_err(|_| stopped())?;
            self.in_flight += 1;
        }
        Ok(())
    }
}
