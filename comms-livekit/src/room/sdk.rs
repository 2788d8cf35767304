//! The backend on LiveKit's own SDK. It only translates: the SDK keeps the roster and reconnects.

mod tracks;

use std::sync::atomic::{AtomicBool, Ordering};

use livekit::participant::Participant;
use livekit::prelude::RemoteParticipant;
use livekit::{DataPacket, DataPacketKind, Room, RoomEvent, RoomOptions};
use pulse_core::link::Delivery;
use pulse_core::rooms::io::{LeaveReason, RoomCommand, RoomInput};
use pulse_core::text::{Escaped, Secret};
use tokio::sync::mpsc::UnboundedReceiver;

use self::tracks::{Listeners, Microphone};
use super::reports::{FLUSH_INTERVAL, Reports};
use super::signalling::io::Data;
use super::{End, MISUSE, Stay, admit};
use crate::ConnectionMode;
use crate::builder::Options;
use crate::media::{MediaEvent, RoomMedia};
use crate::net::NetError;
use crate::queues::{Queued, Reporter, TaskEnd};

pub(super) async fn run(options: &Options, stay: Stay<'_>, task_end: &mut TaskEnd) -> End {
    let Stay { url, token, has_topics, media } = stay;
    let mut room_options = RoomOptions::default();
    room_options.auto_subscribe = false;
    room_options.single_peer_connection = options.mode == ConnectionMode::Single;
    let joining = Room::connect(url, token.expose(), room_options);
    let TaskEnd { commands, reporter } = task_end;
    let (room, events) =
        match reporter.unless_closed(tokio::time::timeout(options.timeout, joining)).await {
            Some(Ok(Ok(joined))) => joined,
            Some(Ok(Err(error))) => return refusal(&error.to_string(), &token),
            Some(Err(_)) => return End::Failed(NetError::Timeout(options.timeout).to_string()),
            None => return End::Closed,
        };
    let (microphone, publishing) = Microphone::new(room.local_participant());
    let (reports, tells_delivery) = (Reports::new(has_topics), AtomicBool::new(false));
    // Sending goes first, so that a `ReportDelivery` from before the join covers all data.
    let (Ok(end) | Err(end)) = tokio::select! {
        biased;
        end = send(&room, commands, &tells_delivery, reporter) => end,
        end = receive(&room, events, media, microphone, reports, &tells_delivery, reporter) => end,
        never = publishing => match never {},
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
    tells_delivery: &AtomicBool,
    reporter: &Reporter,
) -> Result<End, End> {
    let us = room.local_participant();
    while let Some(Queued { command, share: _held }) = commands.recv().await {
        let (delivery, topic, recipients, bytes) = match command {
            RoomCommand::SendData { delivery, recipients, bytes } => {
                (delivery, None, recipients, bytes)
            }
            RoomCommand::SendTopicData { topic, recipients, bytes } => {
                (Delivery::Reliable, Some(topic), recipients, bytes)
            }
            RoomCommand::SetMetadata(metadata) => {
                if us.set_metadata(metadata).await.is_err() {
                    tracing::warn!("LiveKit refused our metadata");
                }
                continue;
            }
            RoomCommand::ReportDelivery => {
                tells_delivery.store(true, Ordering::Relaxed);
                continue;
            }
            _ => return Err(End::Failed(MISUSE.into())),
        };
        if !admit(delivery, bytes.len(), reporter)? {
            continue;
        }
        let reliable = delivery == Delivery::Reliable;
        let destination_identities = recipients.into_iter().map(Into::into).collect();
        let packet = DataPacket { payload: bytes.into(), topic, reliable, destination_identities };
        match us.publish_data(packet).await {
            Ok(()) => {}
            Err(_) if reliable => return Err(End::Failed("the SDK refused a packet".into())),
            Err(_) => reporter.count_drop(),
        }
    }
    Ok(End::Closed)
}

async fn receive(
    room: &Room,
    mut events: UnboundedReceiver<RoomEvent>,
    mut media: RoomMedia,
    microphone: Microphone,
    mut reports: Reports,
    tells_delivery: &AtomicBool,
    reporter: &Reporter,
) -> Result<End, End> {
    reports.news(RoomInput::Opened, reporter)?;
    reports.news(RoomInput::RoomMetadata(room.metadata()), reporter)?;
    for participant in room.remote_participants().values() {
        reports.news(present(participant), reporter)?;
    }
    let mut listeners = Listeners::default();
    microphone.set_state(media.plan().microphone);
    listeners.subscribe(room, &media);
    loop {
        reports.flush(reporter)?;
        let event = tokio::select! {
            event = events.recv() => event.ok_or(End::Failed(NetError::Closed.to_string()))?,
            event = media.next() => {
                match event {
                    MediaEvent::Frame(frame) => microphone.send(frame.pcm),
                    MediaEvent::Plan => {
                        microphone.set_state(media.plan().microphone);
                        listeners.subscribe(room, &media);
                    }
                }
                continue;
            }
            heard = listeners.next() => {
                heard.deliver(&media);
                continue;
            }
            () = tokio::time::sleep(FLUSH_INTERVAL), if reports.has_news_left() => continue,
        };
        listeners.follow(&event, room, &media);
        let input = match event {
            RoomEvent::ParticipantConnected(participant)
            | RoomEvent::ParticipantMetadataChanged {
                participant: Participant::Remote(participant),
                ..
            } => present(&participant),
            RoomEvent::ParticipantDisconnected(participant) => {
                RoomInput::ParticipantLeft(participant.identity().into())
            }
            RoomEvent::DataReceived { payload, topic, kind, participant: Some(sender) } => {
                if tells_delivery.load(Ordering::Relaxed) {
                    reports.tell_delivery();
                }
                let delivery = match kind {
                    DataPacketKind::Lossy => Delivery::Unreliable,
                    DataPacketKind::Reliable => Delivery::Reliable,
                };
                let (sender, topic) = (sender.identity().into(), topic.unwrap_or_default());
                let payload = std::sync::Arc::unwrap_or_clone(payload);
                reports.data(Data { delivery, sender, topic, payload }, reporter)?;
                continue;
            }
            RoomEvent::RoomMetadataChanged { metadata, .. } => RoomInput::RoomMetadata(metadata),
            RoomEvent::TokenRefreshed { token } => RoomInput::TokenRefreshed(Secret::new(token)),
            RoomEvent::Reconnecting => RoomInput::Reconnecting,
            RoomEvent::Reconnected => RoomInput::Opened,
            RoomEvent::Disconnected { reason } => {
                return Ok(End::Left(LeaveReason::from_livekit(reason as i32)));
            }
            _ => continue,
        };
        reports.news(input, reporter)?;
    }
}

fn present(participant: &RemoteParticipant) -> RoomInput {
    RoomInput::Participant {
        identity: participant.identity().into(),
        metadata: participant.metadata(),
    }
}
