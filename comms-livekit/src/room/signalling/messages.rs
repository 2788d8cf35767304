//! What each message of the server means.

use std::time::Instant;

use livekit_protocol::leave_request::Action;
use livekit_protocol::request_response::{Reason, Request as Refused};
use livekit_protocol::signal_request::Message as Request;
use livekit_protocol::signal_response::Message as Response;
use livekit_protocol::{self as proto, ClientConfigSetting, ReconnectReason};
use prost::Message;
use pulse_core::rooms::io::LeaveReason;
use pulse_core::text::Secret;

use super::io::Output;
use super::negotiation::Negotiation;
use super::pings::Pings;
use super::{Session, Setback, Signalling, State, Stop};
use crate::room::end::End;

impl Signalling {
    pub(super) fn follow(&mut self, now: Instant, message: &[u8]) -> Result<(), Stop> {
        let Ok(proto::SignalResponse { message }) = Message::decode(message) else {
            let cause = "the server sent a malformed signalling message";
            return Err(Setback::rejoin(cause.into()).into());
        };
        match (message, self.state) {
            (Some(Response::Leave(leave)), _) => Err(self.follow_leave(leave)),
            (Some(Response::Join(join)), State::Greeting { deadline }) => {
                if self.session.is_some() {
                    return Err(Setback::rejoin("the server did not resume".into()).into());
                }
                self.state = State::Connecting { deadline };
                self.follow_join(now, join)
            }
            (Some(Response::Reconnect(response)), State::Greeting { deadline })
                if self.session.is_some() =>
            {
                self.state = State::Connecting { deadline };
                self.follow_resume(now, response);
                Ok(())
            }
            (Some(Response::RefreshToken(token)), State::Greeting { .. }) => {
                self.room.token = Secret::new(token);
                Ok(())
            }
            (None, _) | (_, State::Greeting { .. }) => Ok(()),
            (Some(message), _) => self.follow_in_session(now, message),
        }
    }

    fn follow_join(&mut self, now: Instant, join: proto::JoinResponse) -> Result<(), Stop> {
        let pings = Pings::new(now, &join);
        let us = join.participant.unwrap_or_default();
        if us.permission.as_ref().is_some_and(|may| !may.can_publish_data) {
            tracing::warn!("the token does not allow data: LiveKit will discard what we send");
        }
        self.microphone.set_permission(us.permission.as_ref());
        self.room.our_identity = us.identity;
        self.room.metadata = join.room.unwrap_or_default().metadata;
        self.session = Some(Session {
            sid: us.sid,
            pings,
            negotiation: Negotiation::new(),
            has_subscriber: join.subscriber_primary,
            allows_resume: true,
            resume: None,
            has_opened: false,
        });
        self.outputs.push_back(Output::CreatePeers { subscriber: join.subscriber_primary });
        self.configure(join.ice_servers, join.client_configuration);
        self.send_metadata();
        self.follow_participants(join.other_participants)
    }

    fn follow_resume(&mut self, now: Instant, response: proto::ReconnectResponse) {
        self.configure(response.ice_servers, response.client_configuration);
        self.resuming().into_iter().for_each(|r| r.acknowledged = response.last_message_seq);
        self.room.roster.resume();
        self.microphone.resume();
        let Some(Session { pings, negotiation, has_subscriber, .. }) = &mut self.session else {
            return;
        };
        pings.heard(now);
        // A node that takes the session over rebuilds it from this. We name no data channels, so
        // that they are opened in band as at a join.
        let receiving =
            if *has_subscriber { &negotiation.subscriber } else { &negotiation.publisher };
        let state = proto::SyncState {
            offer: receiving.offer.clone(),
            answer: receiving.answer.clone(),
            subscription: Some(self.subscriptions.state()),
            publish_tracks: self.microphone.published().cloned().into_iter().collect(),
            datachannel_receive_states: self.room.roster.receive_states(),
            ..Default::default()
        };
        self.outputs.push_back(Request::SyncState(state).into());
        negotiation.resume(now, &mut self.outputs);
        self.send_metadata();
    }

    fn configure(
        &mut self,
        servers: Vec<proto::IceServer>,
        configuration: Option<proto::ClientConfiguration>,
    ) {
        let configuration = configuration.unwrap_or_default();
        if let Some(session) = &mut self.session {
            session.allows_resume =
                configuration.resume_connection() != ClientConfigSetting::Disabled;
        }
        let relay_only = configuration.force_relay() == ClientConfigSetting::Enabled;
        self.outputs.push_back(Output::IceServers { servers, relay_only });
    }

    fn follow_in_session(&mut self, now: Instant, message: Response) -> Result<(), Stop> {
        let Some(session) = &mut self.session else { return Ok(()) };
        session.pings.heard(now);
        match message {
            Response::Answer(answer) => {
                let Some((answer, streams)) = session.negotiation.handle_answer(answer) else {
                    return Ok(());
                };
                if answer.is_migration {
                    let Some(resume) = &session.resume else {
                        let cause = "the server changed its certificate";
                        return Err(Setback::rejoin(cause.into()).into());
                    };
                    self.outputs.push_back(Output::Resend { after: resume.acknowledged });
                }
                self.outputs.push_back(Output::Answer(answer));
                if !session.has_subscriber {
                    self.subscriptions.declare(streams);
                }
            }
            Response::Offer(offer) if session.has_subscriber => {
                let (offer, streams) = session.negotiation.handle_offer(offer);
                self.outputs.push_back(Output::Offer(offer));
                self.subscriptions.declare(streams);
            }
            Response::MediaSectionsRequirement(needed) if !session.has_subscriber => {
                session.negotiation.handle_requirement(needed);
            }
            Response::Trickle(trickle) => {
                let init = serde_json::from_str::<serde_json::Value>(&trickle.candidate_init);
                if let Some(line) = init.unwrap_or_default()["candidate"].as_str() {
                    self.outputs.push_back(Output::Candidate(trickle.target(), line.into()));
                }
            }
            Response::Update(update) => self.follow_participants(update.participants)?,
            Response::RoomUpdate(proto::RoomUpdate { room: Some(room) }) => {
                self.room.metadata = room.metadata;
            }
            Response::RefreshToken(token) => self.room.token = Secret::new(token),
            Response::RoomMoved(moved) => {
                self.room.token = Secret::new(moved.token);
                return Err(Setback::rejoin("the server moved us to another room".into()).into());
            }
            Response::TrackPublished(response) => self.microphone.handle_published(response),
            Response::TrackUnpublished(track) => {
                self.microphone.handle_unpublished(&track.track_sid);
            }
            Response::Mute(request) => self.microphone.handle_mute(&request),
            Response::RequestResponse(response) => self.follow_response(&response),
            _ => {}
        }
        Ok(())
    }

    fn follow_participants(&mut self, listed: Vec<proto::ParticipantInfo>) -> Result<(), Stop> {
        let Some(session) = &self.session else { return Ok(()) };
        for info in listed {
            if info.identity != self.room.our_identity {
                self.room.roster.update(info)?;
            } else if info.sid == session.sid {
                self.microphone.set_permission(info.permission.as_ref());
            } else if session.resume.is_some()
                && info.state() != proto::participant_info::State::Disconnected
            {
                // The server resumes by identity. Ours joined anew while we were cut off.
                return Err(End::Left(LeaveReason::DuplicateIdentity).into());
            }
        }
        Ok(())
    }

    fn follow_response(&mut self, response: &proto::RequestResponse) {
        let reason = response.reason();
        match &response.request {
            _ if matches!(reason, Reason::Ok | Reason::Queued) => {}
            Some(Refused::AddTrack(request)) => {
                tracing::warn!(?reason, "LiveKit refused our microphone track");
                self.microphone.handle_refusal(&request.cid);
            }
            Some(Refused::Mute(request)) => self.microphone.handle_unknown(&request.sid),
            Some(Refused::UpdateMetadata(_)) | None => {
                tracing::warn!(?reason, "LiveKit refused our metadata");
            }
            Some(_) => {}
        }
    }

    fn follow_leave(&mut self, leave: proto::LeaveRequest) -> Stop {
        // Servers from before protocol 13 have only the flag.
        if !leave.can_reconnect && leave.action() == Action::Disconnect {
            return End::Left(LeaveReason::from_livekit(leave.reason)).into();
        }
        let cause = format!("the server asked us to reconnect ({})", leave.reason().as_str_name());
        let resume = (leave.action() == Action::Resume).then_some(ReconnectReason::RrUnknown);
        if let Some(regions) = leave.regions.filter(|listed| !listed.regions.is_empty()) {
            self.retry.set_regions(regions);
            // A session is looked for where it was, and in the regions only if that fails.
            if resume.is_none() {
                self.retry.rotate();
            }
        }
        Setback { cause, resume, is_invited: true }.into()
    }
}
