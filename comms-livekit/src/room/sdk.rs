//! The backend on LiveKit's own SDK. It only translates: the SDK keeps the roster and reconnects.

mod tracks;

use livekit::participant::Participant;
use livekit::prelude::RemoteParticipant;
use livekit::{DataPacket, DataPacketKind, Room, RoomEvent, RoomOptions};
use pulse_core::link::Delivery;
use pulse_core::rooms::io::{LeaveReason, RoomCommand, RoomInput};
use pulse_core::text::{Escaped, Secret};
use tokio::sync::mpsc::UnboundedReceiver;

use self::tracks::Listeners;
use super::{End, MISUSE, admit, leave_reason};
use crate::builder::Options;
use crate::net::NetError;
use crate::queues::{Queued, Reporter, TaskEnd};
use crate::{ConnectionMode, Voice};

pub(super) async fn run(
    options: &Options,
    url: &str,
    token: Secret,
    voice: &Voice,
    task_end: &mut TaskEnd,
) -> End {
    let mut room_options = RoomOptions::default();
    room_options.auto_subscribe = false;
    room_options.single_peer_connection = options.mode == ConnectionMode::Single;
    let joining = Room::connect(url, token.expose(), room_options);
    let TaskEnd { commands, reporter } = task_end;
    let (room, events) =
        match reporter.unless_closed(tokio::time::timeout(options.timeout, joining)).await {
            Some(Ok(Ok(joined))) => joined,
            Some(Ok(Err(error))) => return refusal(&error.to_string(), &token),
            Some(Err(_)) => return NetError::Timeout(options.timeout).into(),
            None => return End::Closed,
        };
    let (Ok(end) | Err(end)) = tokio::select! {
        end = receive(&room, events, voice, reporter) => end,
        end = send(&room, commands, reporter) => end,
        never = tracks::publish(voice, &room) => match never {},
    };
    _ = room.close().await;
    end
}

/// The SDK does not export the type that holds the HTTP status, so this goes by its text.
fn refusal(error: &str, token: &Secret) -> End {
    if ["client error: 401", "client error: 403"].iter().any(|status| error.contains(status)) {
        return End::Left(LeaveReason::Unauthorized);
    }
    End::Failed(Escaped(&error.replace(token.expose(), "<hidden>")).to_string())
}

async fn send(
    room: &Room,
    commands: &mut UnboundedReceiver<Queued>,
    reporter: &Reporter,
) -> Result<End, End> {
    let us = room.local_participant();
    while let Some(Queued { command, share: _held }) = commands.recv().await {
        match command {
            RoomCommand::SendData { delivery, recipients, bytes } => {
                if !admit(delivery, bytes.len(), reporter)? {
                    continue;
                }
                let reliable = delivery == Delivery::Reliable;
                let destination_identities = recipients.into_iter().map(Into::into).collect();
                let packet = DataPacket {
                    payload: bytes.into(),
                    topic: None,
                    reliable,
                    destination_identities,
                };
                match us.publish_data(packet).await {
                    Ok(()) => {}
                    Err(_) if reliable => {
                        return Err(End::Failed("the SDK refused a packet".into()));
                    }
                    Err(_) => reporter.count_drop(),
                }
            }
            RoomCommand::SetMetadata(metadata) => {
                if us.set_metadata(metadata).await.is_err() {
                    tracing::warn!("LiveKit refused our metadata");
                }
            }
            _ => return Err(End::Failed(MISUSE.into())),
        }
    }
    Ok(End::Closed)
}

async fn receive(
    room: &Room,
    mut events: UnboundedReceiver<RoomEvent>,
    voice: &Voice,
    reporter: &Reporter,
) -> Result<End, End> {
    let mut listeners = Listeners::new(voice);
    reporter.report(Delivery::Reliable, RoomInput::Opened)?;
    reporter.report(Delivery::Reliable, RoomInput::RoomMetadata(room.metadata()))?;
    for participant in room.remote_participants().values() {
        reporter.report(Delivery::Reliable, present(participant))?;
    }
    while let Some(event) = events.recv().await {
        listeners.follow(&event);
        let mut delivery = Delivery::Reliable;
        let input = match event {
            RoomEvent::ParticipantConnected(participant)
            | RoomEvent::ParticipantMetadataChanged {
                participant: Participant::Remote(participant),
                ..
            } => present(&participant),
            RoomEvent::ParticipantDisconnected(participant) => {
                RoomInput::ParticipantLeft(participant.identity().into())
            }
            RoomEvent::DataReceived { payload, kind, participant: Some(sender), .. } => {
                if kind == DataPacketKind::Lossy {
                    delivery = Delivery::Unreliable;
                }
                let bytes = std::sync::Arc::unwrap_or_clone(payload).into();
                RoomInput::Data { sender: sender.identity().into(), bytes }
            }
            RoomEvent::RoomMetadataChanged { metadata, .. } => RoomInput::RoomMetadata(metadata),
            RoomEvent::TokenRefreshed { token } => RoomInput::TokenRefreshed(Secret::new(token)),
            RoomEvent::Reconnecting => RoomInput::Reconnecting,
            RoomEvent::Reconnected => RoomInput::Opened,
            RoomEvent::Disconnected { reason } => {
                return Ok(End::Left(leave_reason(reason as i32)));
            }
            _ => continue,
        };
        reporter.report(delivery, input)?;
    }
    Err(NetError::Closed.into())
}

fn present(participant: &RemoteParticipant) -> RoomInput {
    RoomInput::Participant {
        identity: participant.identity().into(),
        metadata: participant.metadata(),
    }
}
