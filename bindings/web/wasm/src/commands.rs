//! What the application tells a client.

use std::time::Duration;

use pulse_web::pulse_core::link::Endpoint;
use pulse_web::pulse_core::profile::Profile;
use pulse_web::pulse_core::rooms::rfc4::{Chat, Recipients, SceneMessage};
use pulse_web::pulse_core::rooms::{Channel, PacketFilter, Realm};
use pulse_web::pulse_core::scene::Scope;
use pulse_web::pulse_core::settings::Switch;
use pulse_web::pulse_core::text::Secret;
use pulse_web::pulse_core::{Address, Client, Emote, Instant, Parcel};
use wasm_bindgen::prelude::*;

use crate::{Core, Outcome, events, named, names, options};

/// The realm, the session and the settings.
#[wasm_bindgen]
impl Core {
    pub fn join(&self, realm: &str, password: Option<String>) -> Outcome {
        let destination = match password {
            Some(password) => Realm::from_url(realm)?.with_password(Secret::new(password)).into(),
            None => realm.parse()?,
        };
        self.with(|client, now| client.join(now, destination));
        Ok(())
    }

    /// The calls that take nothing but the time.
    pub fn signal(&self, name: &str) -> Outcome {
        type Call = fn(&mut Client, Instant);
        let calls: [(_, Call); 8] = [
            ("leave", Client::leave),
            ("hold", Client::hold),
            ("releaseHold", Client::release_hold),
            ("retry", Client::retry),
            ("handleForeground", Client::handle_foreground),
            ("resume", Client::resume),
            ("reclaimSession", Client::reclaim_session),
            ("stopEmote", Client::stop_emote),
        ];
        let call = named(name, &calls)?;
        self.with(|client, now| call(client, now));
        Ok(())
    }

    pub fn set_switch(&self, name: &str, is_on: bool) -> Outcome {
        let switches = [
            ("pulse", Switch::Pulse(is_on)),
            ("dualChannel", Switch::DualChannel(is_on)),
            ("livekit", Switch::LiveKit(is_on)),
            ("archipelago", Switch::Archipelago(is_on)),
        ];
        let switch = named(name, &switches)?;
        self.with(|client, now| client.switch(now, switch));
        Ok(())
    }

    pub fn set_pulse_server(&self, endpoint: &str) -> Outcome {
        let switch = Switch::PulseServer(endpoint.parse()?);
        self.with(|client, now| client.switch(now, switch));
        Ok(())
    }

    pub fn set_remote_flag(&self, enabled: bool) {
        self.with(|client, now| client.set_remote_flag(now, enabled));
    }

    pub fn apply_link(&self, link: &str) -> Outcome {
        let link = link.parse()?;
        self.with(|client, now| client.apply_link(now, &link));
        Ok(())
    }

    pub fn judge_endpoint(&self, endpoint: &str, is_approved: bool) -> Outcome {
        let endpoint: Endpoint = endpoint.parse()?;
        self.with(|client, now| match is_approved {
            true => client.approve_endpoint(now, &endpoint),
            false => client.reject_endpoint(&endpoint),
        });
        Ok(())
    }

    pub fn set_compressed_grid(&self, corners: &[i32]) -> Outcome {
        self.client.lock().set_compressed_grid(options::grid(corners)?);
        Ok(())
    }
}

/// Profiles, emotes and lists.
#[wasm_bindgen]
impl Core {
    pub fn set_profile(&self, json: &str) -> Outcome {
        let profile = Profile::from_json(json)?;
        Ok(self.with(|client, now| client.set_profile(now, profile))?)
    }

    pub fn set_peer_profile(&self, address: &str, json: &str) -> Outcome {
        let (address, profile) = (address.parse()?, Profile::from_json(json)?);
        self.with(|client, now| client.set_peer_profile(now, address, profile));
        Ok(())
    }

    pub fn set_profile_source(&self, source: &str) -> Outcome {
        let source = options::profile_source(source)?;
        self.with(|client, now| client.set_profile_source(now, source));
        Ok(())
    }

    pub fn set_room_metadata(&self, metadata: &str) {
        self.with(|client, now| client.set_room_metadata(now, metadata));
    }

    pub fn request_emote(&self, id: &str, millis: Option<u32>, mask: Option<i32>) -> Outcome {
        let duration = millis.map(|millis| Duration::from_millis(millis.into()));
        let emote = duration.into_iter().fold(Emote::new(id), Emote::with_duration);
        Ok(self.client.lock().request_emote(mask.into_iter().fold(emote, Emote::with_mask))?)
    }

    pub fn set_emote_playing(&self, playing: bool) {
        self.with(|client, now| client.set_emote_playing(now, playing));
    }

    pub fn set_emote_looping(&self, id: &str, looping: bool) {
        self.client.lock().set_emote_looping(id, looping);
    }

    pub fn set_blocked(&self, wallets: Vec<String>) -> Outcome {
        let wallets = addresses(&wallets)?;
        self.with(|client, now| client.set_blocked(now, wallets));
        Ok(())
    }

    pub fn set_muted(&self, wallets: Vec<String>) -> Outcome {
        self.client.lock().set_muted(addresses(&wallets)?);
        Ok(())
    }
}

/// Messages. A channel is an address, or else a community's id.
#[wasm_bindgen]
impl Core {
    pub fn send_chat(&self, text: &str) -> Outcome<String> {
        Ok(self.line(&self.with(|client, now| client.send_chat_line(now, text))?))
    }

    pub fn send_reaction(&self, emoji: i32, count: i32) -> Outcome {
        Ok(self.with(|client, now| client.send_reaction(now, emoji, count))?)
    }

    pub fn send_chat_reaction(&self, emoji: i32, message_id: &str) -> Outcome {
        Ok(self.with(|client, now| client.send_chat_reaction(now, emoji, message_id))?)
    }

    pub fn set_private_chat(&self, enabled: bool) {
        self.with(|client, now| client.set_private_chat(now, enabled));
    }

    pub fn send_channel_chat(&self, to: &str, is_community: bool, text: &str) -> Outcome<String> {
        let channel = channel(to, is_community)?;
        Ok(self.line(&self.with(|client, now| client.send_channel_chat(now, &channel, text))?))
    }

    pub fn send_channel_reaction(
        &self,
        to: &str,
        is_community: bool,
        emoji: i32,
        id: &str,
    ) -> Outcome {
        let channel = channel(to, is_community)?;
        Ok(self.with(|client, now| client.send_channel_reaction(now, &channel, emoji, id))?)
    }

    pub fn set_packet_filter(&self, name: &str) -> Outcome {
        use PacketFilter::{All, None, Unhandled};
        let filter = named(name, &[("none", None), ("unhandled", Unhandled), ("all", All)])?;
        self.with(|client, now| client.set_packet_filter(now, filter));
        Ok(())
    }

    pub fn send_packet(
        &self,
        packet: Vec<u8>,
        through: Vec<String>,
        delivery: &str,
        recipients: Vec<String>,
    ) -> Outcome {
        let through = through.iter().map(|room| named(room, names::ROOMS));
        let through = through.collect::<Outcome<Vec<_>>>()?;
        let (delivery, to) = (named(delivery, names::DELIVERIES)?, Recipients::parse(recipients)?);
        Ok(self
            .with(|client, now| client.send_packet(now, &through, delivery, &to, packet.into()))?)
    }
}

/// Scenes.
#[wasm_bindgen]
impl Core {
    /// `parcels` holds x and z of the base and then of each parcel, or nothing for a global scene.
    pub fn start_scene(&self, id: &str, parcels: &[i32]) {
        let mut parcels = parcels.chunks_exact(2).map(|pair| Parcel::new(pair[0], pair[1]));
        let scope = parcels.next().map_or_else(Scope::global, |base| Scope::parcels(base, parcels));
        self.with(|client, now| client.start_scene(now, id, scope));
    }

    pub fn stop_scene(&self, id: &str) {
        self.with(|client, now| client.stop_scene(now, id));
    }

    pub fn check_scene_access(&self, realm_name: &str, scene_id: &str) -> Outcome {
        Ok(self.with(|client, now| client.check_scene_access(now, realm_name, scene_id))?)
    }

    pub fn send_scene_message(
        &self,
        scene_id: &str,
        kind: &str,
        payload: Vec<u8>,
        recipients: Vec<String>,
    ) -> Outcome {
        let message = SceneMessage::new(scene_id, named(kind, names::MESSAGE_KINDS)?, payload);
        let recipients = Recipients::parse(recipients)?;
        Ok(self.with(|client, now| client.send_scene_message(now, message, &recipients))?)
    }
}

impl Core {
    fn line(&self, chat: &Chat) -> String {
        let author = self.client.lock().address().unwrap_or(Address::from_bytes([0; 20]));
        events::chat(author, chat).to_string()
    }
}

fn addresses(wallets: &[String]) -> Outcome<Vec<Address>> {
    Ok(wallets.iter().map(|wallet| wallet.parse()).collect::<Result<_, _>>()?)
}

fn channel(to: &str, is_community: bool) -> Outcome<Channel> {
    Ok(if is_community { Channel::Community(to.into()) } else { Channel::Private(to.parse()?) })
}
