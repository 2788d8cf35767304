//! The two ends of one connection's queues: the driver holds a [`DriverEnd`], its task a [`TaskEnd`].
//!
//! Each direction has a budget in bytes. Unreliable data may use half of it and is dropped past
//! that, so it never crowds out reliable data, for which a full queue ends the connection.

use std::sync::Arc;
use std::time::Duration;

use pulse_core::link::Delivery;
use pulse_core::rooms::io::{RoomCommand, RoomInput};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};

use crate::inbox::{Inbox, Origin, QueuedInput};

const QUEUE_MIB: usize = 4;
const QUEUE_BYTES: usize = QUEUE_MIB << 20;
/// What an entry costs besides its payload, so that empty messages are bounded too.
const ENTRY_BYTES: usize = 128;
/// How long a closed connection has to deliver what it holds and say goodbye.
pub(crate) const LEAVE_GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Overflow {
    #[error("more than {QUEUE_MIB} MiB was waiting to be sent; the network is not keeping up")]
    Outgoing,
    #[error("more than {QUEUE_MIB} MiB was waiting to be read; call poll_input more often")]
    Incoming,
}

/// A command, which counts against the budget for as long as its share is held.
pub(crate) struct Queued {
    pub(crate) command: RoomCommand,
    pub(crate) share: OwnedSemaphorePermit,
}

/// Dropping it closes the connection.
pub(crate) struct DriverEnd {
    pub(crate) origin: Origin,
    commands: mpsc::UnboundedSender<Queued>,
    budget: Budget,
    _open: watch::Sender<()>,
}

pub(crate) struct TaskEnd {
    /// Ends once the connection is closed and all earlier commands have been taken.
    pub(crate) commands: mpsc::UnboundedReceiver<Queued>,
    pub(crate) reporter: Reporter,
}

pub(crate) struct Reporter {
    origin: Origin,
    inbox: Arc<Inbox>,
    budget: Budget,
    open: watch::Receiver<()>,
    last: Option<RoomInput>,
}

pub(crate) fn pair(origin: Origin, inbox: &Arc<Inbox>) -> (DriverEnd, TaskEnd) {
    let (sender, commands) = mpsc::unbounded_channel();
    let (_open, open) = watch::channel(());
    inbox.task_started();
    let reporter =
        Reporter { origin, inbox: inbox.clone(), budget: Budget::new(), open, last: None };
    (
        DriverEnd { origin, commands: sender, budget: Budget::new(), _open },
        TaskEnd { commands, reporter },
    )
}

impl DriverEnd {
    pub(crate) fn send(&self, command: RoomCommand, inbox: &Inbox) -> Result<(), Overflow> {
        let (delivery, size) = match &command {
            RoomCommand::SendData { delivery, recipients, bytes } => {
                (*delivery, bytes.len() + recipients.iter().map(String::len).sum::<usize>())
            }
            RoomCommand::SendTopicData { topic, recipients, bytes } => {
                let names = recipients.iter().chain([topic]).map(String::len);
                (Delivery::Reliable, bytes.len() + names.sum::<usize>())
            }
            RoomCommand::SendFrame(bytes) => (Delivery::Reliable, bytes.len()),
            RoomCommand::SetMetadata(text) => (Delivery::Reliable, text.len()),
            _ => (Delivery::Reliable, 0),
        };
        match (self.budget.take(delivery, size), delivery) {
            // If the task has ended, its last input is already on its way.
            (Some(share), _) => _ = self.commands.send(Queued { command, share }),
            (None, Delivery::Unreliable) => inbox.count_drop(),
            (None, Delivery::Reliable) => return Err(Overflow::Outgoing),
        }
        Ok(())
    }
}

impl TaskEnd {
    /// Ends the connection with its last input.
    pub(crate) fn finish(mut self, last: RoomInput) {
        self.reporter.last = Some(last);
    }
}

impl Reporter {
    /// Reports at once, for a source that cannot be slowed down.
    pub(crate) fn report(&self, delivery: Delivery, input: RoomInput) -> Result<(), Overflow> {
        match (self.budget.take(delivery, size_of_input(&input)), delivery) {
            (share @ Some(_), _) => {
                self.inbox.push(QueuedInput { origin: self.origin, input, share })
            }
            (None, Delivery::Unreliable) => self.count_drop(),
            (None, Delivery::Reliable) => return Err(Overflow::Incoming),
        }
        Ok(())
    }

    /// Reports once the application has made room. Nobody reads a closed connection's inputs.
    pub(crate) async fn report_when_room(&self, input: RoomInput) {
        let share = self.budget.0.clone().acquire_many_owned(cost(size_of_input(&input)));
        if let Some(Ok(share)) = self.unless_closed(share).await {
            self.inbox.push(QueuedInput { origin: self.origin, input, share: Some(share) });
        }
    }

    /// Whether so little is unread that news which could also wait may be added.
    pub(crate) fn has_room_to_spare(&self) -> bool {
        self.budget.0.available_permits() > QUEUE_BYTES / 4 * 3
    }

    pub(crate) fn count_drop(&self) {
        self.inbox.count_drop();
    }

    /// Resolves once the application has closed the connection.
    pub(crate) fn closed(&self) -> impl Future<Output = ()> + use<> {
        let mut open = self.open.clone();
        async move { _ = open.changed().await }
    }

    /// Runs `work`, or gives it up when the connection is closed.
    pub(crate) async fn unless_closed<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.closed() => None,
            outcome = work => Some(outcome),
        }
    }
}

/// The last input is sent from here, so that one follows even a panic or a runtime's shutdown.
impl Drop for Reporter {
    fn drop(&mut self) {
        if self.open.has_changed().is_ok() {
            let unplanned = || RoomInput::Failed("the connection's task was stopped".into());
            let input = self.last.take().unwrap_or_else(unplanned);
            self.inbox.push(QueuedInput { origin: self.origin, input, share: None });
        }
        self.inbox.task_ended();
    }
}

struct Budget(Arc<Semaphore>);

impl Budget {
    fn new() -> Self {
        Self(Arc::new(Semaphore::new(QUEUE_BYTES)))
    }

    fn take(&self, delivery: Delivery, size: usize) -> Option<OwnedSemaphorePermit> {
        let share = self.0.clone().try_acquire_many_owned(cost(size)).ok()?;
        let fits = delivery == Delivery::Reliable || self.0.available_permits() >= QUEUE_BYTES / 2;
        fits.then_some(share)
    }
}

fn cost(size: usize) -> u32 {
    u32::try_from(size + ENTRY_BYTES).unwrap_or(u32::MAX)
}

fn size_of_input(input: &RoomInput) -> usize {
    match input {
        RoomInput::Frame(bytes) => bytes.len(),
        RoomInput::Data { sender, bytes } | RoomInput::UnreliableData { sender, bytes } => {
            sender.len() + bytes.len()
        }
        RoomInput::TopicData { sender, topic, bytes } => sender.len() + topic.len() + bytes.len(),
        RoomInput::Participant { identity, metadata } => identity.len() + metadata.len(),
        RoomInput::ParticipantLeft(text) | RoomInput::RoomMetadata(text) => text.len(),
        RoomInput::TokenRefreshed(token) => token.expose().len(),
        _ => 0,
    }
}
