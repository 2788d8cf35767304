//! The node. Each call converts its arguments and passes them on.

#![allow(unsafe_code, reason = "Godot's entry point is an unsafe trait")]
#![allow(unreachable_pub, reason = "`#[var]` makes public accessors")]

use std::fmt::Display;

use godot::prelude::*;
use pulse_client::{
    Address, AvatarState, Client, Emote, GameClient, Identity, Instant, Microphone, Mixer, Profile,
    Realm, RoomKind, Settings, Switch, Voice, clock, identity,
};
use serde_json::{Value, json};

use crate::movement::{Body, mirror, pace, realm_grid};
use crate::signals::{self, Signal, Signals};

struct Extension;

// SAFETY: the node is used only from Godot's main thread, and hands the engine no pointer.
#[gdextension]
unsafe impl ExtensionLibrary for Extension {}

#[derive(GodotClass)]
#[class(base = Node)]
struct PulseComms {
    base: Base<Node>,
    /// Set this to `AudioServer.get_mix_rate()` before the first voice call.
    #[var]
    mix_rate: u32,
    client: GameClient,
    voice: Voice,
    microphone: Option<Microphone>,
    mixer: Option<Mixer>,
    frame_signals: Signals,
    state: AvatarState,
}

#[godot_api]
impl INode for PulseComms {
    fn init(base: Base<Node>) -> Self {
        let client = GameClient::builder(Settings::default()).build();
        let client = client.expect("the system gives a thread and random numbers");
        let (voice, frame_signals, state) =
            (client.voice(), Signals::default(), AvatarState::default());
        Self {
            base,
            mix_rate: Voice::SAMPLE_RATE,
            client,
            voice,
            microphone: None,
            mixer: None,
            frame_signals,
            state,
        }
    }

    fn process(&mut self, _delta: f64) {
        self.client.poll();
        for signal in self.frame_signals.drain(&mut self.client) {
            let (name, arguments) = match signal {
                Signal::Chat(lines) => {
                    let line = |(author, timestamp, line): (Address, f64, String)| {
                        VarArray::from_iter([text(author), timestamp.to_variant(), text(line)])
                            .to_variant()
                    };
                    (
                        "chat_message",
                        vec![VarArray::from_iter(lines.into_iter().map(line)).to_variant()],
                    )
                }
                Signal::AdapterChanged(voice, adapter) => {
                    ("on_adapter_changed", vec![voice.to_variant(), text(adapter)])
                }
                Signal::Disconnected(reason) => {
                    ("disconnected", vec![(reason as i32).to_variant()])
                }
                Signal::SceneAccessChecked(scene, allowed, error) => {
                    ("scene_access_checked", vec![text(scene), allowed.to_variant(), text(error)])
                }
                Signal::PeerJoined(peer) => ("peer_joined", vec![text(peer)]),
                Signal::PeerLeft(peer) => ("peer_left", vec![text(peer)]),
                Signal::ProfileChanged(peer, json) => {
                    ("peer_profile_changed", vec![text(peer), text(json)])
                }
                Signal::Emoted(peer, urn) => ("peer_emoted", vec![text(peer), text(urn)]),
            };
            self.base_mut().emit_signal(name, &arguments);
        }
    }
}

#[godot_api]
impl PulseComms {
    #[signal]
    fn chat_message(chats: VarArray);
    #[signal]
    fn on_adapter_changed(voice_chat_enabled: bool, new_adapter: GString);
    #[signal]
    fn disconnected(reason: i32);
    #[signal]
    fn scene_access_checked(scene_id: GString, allowed: bool, error_message: GString);
    #[signal]
    fn peer_joined(address: GString);
    #[signal]
    fn peer_left(address: GString);
    #[signal]
    fn peer_profile_changed(address: GString, json: GString);
    #[signal]
    fn peer_emoted(address: GString, emote_urn: GString);

    // The explorer's manager reads these from its globals. Here the script passes them in.

    /// Signs in with the JSON of an `AuthIdentity`, or as a guest if that is empty.
    #[func]
    fn sign_in(&mut self, auth_identity: String) -> bool {
        let identity = match auth_identity.as_str() {
            "" => logged(identity::guest()),
            json => logged(Identity::from_json(json)),
        };
        identity.map(|identity| self.client.sign_in(clock::now(), identity)).is_some()
    }

    #[func]
    fn set_profile(&mut self, json: String) -> bool {
        let profile = logged(Profile::from_json(&json));
        profile.is_some_and(|profile| self.attempt(|client, now| client.set_profile(now, profile)))
    }

    #[func]
    fn join_realm(&mut self, url: String) -> bool {
        logged(url.parse()).map(|realm| self.client.join(clock::now(), realm)).is_some()
    }

    #[func]
    fn start_scene(&mut self, scene_id: String, base: Vector2i, parcels: Array<Vector2i>) {
        let parcel = |at: Vector2i| pulse_client::Parcel::new(at.x, at.y);
        let scope = pulse_client::Scope::parcels(parcel(base), parcels.iter_shared().map(parcel));
        self.client.start_scene(clock::now(), scene_id, scope);
    }

    #[func]
    fn stop_scene(&mut self, scene_id: String) {
        self.client.stop_scene(clock::now(), &scene_id);
    }

    /// The CRDT messages about players that the scene has yet to hear.
    #[func]
    fn poll_scene_batch(&mut self, scene_id: String) -> PackedByteArray {
        let mut batch = Vec::new();
        self.client.poll_scene_batch(&scene_id, &mut batch);
        batch.into()
    }

    /// Where to draw a peer in this frame, or `null` if nowhere.
    #[func]
    fn get_peer_transform(&self, address: String) -> Variant {
        let peer = address.parse().ok().and_then(|address| self.client.peer(address));
        let Some(pose) = peer.and_then(|peer| peer.pose(clock::now())) else {
            return Variant::nil();
        };
        let body = Body::from(pose.state);
        let basis = Basis::from_axis_angle(Vector3::UP, body.rotation_y);
        Transform3D::new(basis, Vector3::from_array(body.position)).to_variant()
    }

    /// The next frames of everyone's voices, for an `AudioStreamGeneratorPlayback`.
    #[func]
    fn pull_voice(&mut self, frames: u16) -> PackedVector2Array {
        self.mixer = self.mixer.take().or_else(|| logged(self.voice.mixer(self.mix_rate, 2)));
        let mut samples = vec![0.0; 2 * usize::from(frames)];
        self.mixer.iter_mut().for_each(|mixer| mixer.pull(&mut samples));
        samples.chunks_exact(2).map(|pair| Vector2::new(pair[0], pair[1])).collect()
    }

    #[func]
    fn on_blacklist_changed(&mut self, blocked: PackedStringArray, muted: PackedStringArray) {
        let wallets = |list: PackedStringArray| -> Vec<Address> {
            list.as_slice().iter().filter_map(|it| logged(it.to_string().parse())).collect()
        };
        self.client.set_blocked(clock::now(), wallets(blocked));
        self.client.set_muted(wallets(muted));
    }

    // The rest keep the explorer's names and arguments.

    /// The client decides what is sent and when, so `compressed` has no effect. `rise` and `land`
    /// follow from the other arguments.
    #[func]
    #[expect(clippy::too_many_arguments, reason = "the explorer's scripts pass these")]
    fn broadcast_movement(
        &mut self,
        _compressed: bool,
        position: Vector3,
        rotation_y: f32,
        velocity: Vector3,
        walk: bool,
        run: bool,
        jog: bool,
        _rise: bool,
        is_falling: bool,
        _land: bool,
        jump_count: i32,
        glide_state: i32,
        is_grounded: bool,
    ) -> bool {
        let (position, velocity, pace) =
            (position.to_array(), velocity.to_array(), pace(walk, jog, run));
        self.move_to(Body {
            position,
            velocity,
            rotation_y,
            pace,
            is_grounded,
            is_falling,
            jump_count,
            glide_state,
        })
    }

    #[func]
    fn broadcast_position_and_rotation(&mut self, position: Vector3, rotation: Quaternion) -> bool {
        let (position, rotation_y) = (position.to_array(), rotation.get_euler().y);
        self.move_to(Body { position, rotation_y, is_grounded: true, ..Body::default() })
    }

    #[func]
    fn notify_player_teleported(&mut self, position: Vector3) {
        self.state.position = mirror(position.to_array());
        logged(self.client.teleport(clock::now(), &self.state));
    }

    #[func]
    fn send_chat(&mut self, text: String) -> bool {
        self.attempt(|client, now| client.send_chat(now, &text))
    }

    #[func]
    fn send_emote(&mut self, emote_urn: String) -> bool {
        self.attempt(|client, _| client.request_emote(Emote::new(emote_urn)))
    }

    #[func]
    fn set_emoting(&mut self, emoting: bool) {
        self.client.set_emote_playing(clock::now(), emoting);
    }

    #[func]
    fn broadcast_voice(&mut self, frame: PackedVector2Array) {
        self.microphone =
            self.microphone.take().or_else(|| logged(self.voice.microphone(self.mix_rate, 2)));
        let samples: Vec<f32> = frame.as_slice().iter().flat_map(|pair| pair.to_array()).collect();
        if let Some(microphone) = &mut self.microphone {
            microphone.push(&samples);
        }
    }

    #[func]
    fn is_voice_chat_enabled(&self) -> bool {
        signals::has_voice(&self.client)
    }

    #[func]
    fn change_adapter(&mut self, adapter: String) {
        let name = self.client.rooms().realm().map_or("main", |realm| realm.name()).to_owned();
        if let Some(adapter) = logged(adapter.parse()) {
            self.client.join(clock::now(), Realm::from_adapter(name, adapter).into());
        }
    }

    /// The explorer calls this `disconnect`, which hides a method of every Godot object.
    #[func]
    fn disconnect_comms(&mut self, sign_out_session: bool) {
        self.client.leave(clock::now());
        if sign_out_session {
            self.client.sign_out(clock::now());
        }
    }

    #[func]
    fn hold_comms(&mut self) {
        self.client.hold(clock::now());
    }

    #[func]
    fn release_comms(&mut self) {
        self.client.release_hold(clock::now());
    }

    #[func]
    fn notify_app_resumed(&mut self) {
        self.client.handle_foreground(clock::now());
        self.client.retry(clock::now());
    }

    #[func]
    fn check_scene_access(&mut self, scene_id: String, realm_name: String) {
        self.frame_signals.check_scene_access(
            &mut self.client,
            clock::now(),
            &scene_id,
            &realm_name,
        );
    }

    #[func]
    fn set_realm_bounds(&mut self, min_bounds: Vector2i, max_bounds: Vector2i) {
        let grid = realm_grid(min_bounds.to_array(), max_bounds.to_array());
        if let Some(grid) = logged(grid.ok_or("the realm's bounds span no grid")) {
            self.client.set_compressed_grid(grid);
        }
    }

    #[func]
    fn set_pulse_server(&mut self, host_port: String) {
        if let Some(server) = logged(host_port.parse()) {
            self.switch(Switch::PulseServer(server));
        }
    }

    #[func]
    fn set_pulse_enabled(&mut self, enabled: bool) {
        self.switch(Switch::Pulse(enabled));
    }

    #[func]
    fn set_pulse_flag_enabled(&mut self, enabled: bool) {
        self.client.set_remote_flag(clock::now(), enabled);
    }

    #[func]
    fn set_livekit_movement_dual_channel(&mut self, enabled: bool) {
        self.switch(Switch::DualChannel(enabled));
    }

    #[func]
    fn is_livekit_movement_dual_channel(&self) -> bool {
        self.client.settings().dual_channel()
    }

    #[func]
    fn set_livekit_enabled(&mut self, enabled: bool) {
        self.switch(Switch::LiveKit(enabled));
    }

    #[func]
    fn is_livekit_enabled(&self) -> bool {
        self.client.settings().livekit_enabled()
    }

    #[func]
    fn set_archipelago_enabled(&mut self, enabled: bool) {
        self.switch(Switch::Archipelago(enabled));
    }

    #[func]
    fn is_archipelago_enabled(&self) -> bool {
        self.client.settings().archipelago_enabled()
    }

    #[func]
    fn set_multiplayer_debug(&mut self, enabled: bool) {
        self.switch(Switch::MultiplayerDebug(enabled));
    }

    #[func]
    fn get_multiplayer_debug(&self) -> bool {
        self.client.settings().multiplayer_debug()
    }

    #[func]
    fn get_current_adapter_conn_str(&self) -> String {
        signals::adapter(&self.client)
    }

    #[func]
    fn get_current_scene_room_id(&self) -> String {
        self.client.rooms().status().scene_room
    }

    #[func]
    fn is_connected_to_scene_room(&self) -> bool {
        self.client.rooms().is_connected(RoomKind::Scene)
    }

    #[func]
    fn get_debug_room_info(&self) -> Variant {
        from_json(&json!(self.client.snapshot(clock::now())))
    }

    #[func]
    fn get_debug_peer_rooms(&self) -> Variant {
        from_json(&json!(self.client.snapshot(clock::now()).peers))
    }
}

impl PulseComms {
    fn attempt<E: Display>(
        &mut self,
        call: impl FnOnce(&mut Client, Instant) -> Result<(), E>,
    ) -> bool {
        logged(call(&mut self.client, clock::now())).is_some()
    }

    fn move_to(&mut self, body: Body) -> bool {
        self.state = body.into();
        logged(self.client.set_state(clock::now(), &self.state)).is_some()
    }

    fn switch(&mut self, switch: Switch) {
        self.client.switch(clock::now(), switch);
    }
}

/// The value, or `None` after a warning in Godot's log.
fn logged<T>(outcome: Result<T, impl Display>) -> Option<T> {
    outcome.inspect_err(|error| godot_warn!("PulseComms: {error}")).ok()
}

fn text(value: impl Display) -> Variant {
    value.to_string().to_variant()
}

fn from_json(value: &Value) -> Variant {
    match value {
        Value::Null => Variant::nil(),
        Value::Bool(flag) => flag.to_variant(),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => whole.to_variant(),
            None => number.as_f64().unwrap_or_default().to_variant(),
        },
        Value::String(string) => text(string),
        Value::Array(items) => VarArray::from_iter(items.iter().map(from_json)).to_variant(),
        Value::Object(entries) => {
            let mut dictionary = VarDictionary::new();
            entries.iter().for_each(|(key, value)| dictionary.set(&text(key), &from_json(value)));
            dictionary.to_variant()
        }
    }
}
