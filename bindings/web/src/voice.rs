//! Voice chat, which `js/voice.js` plays through Web Audio.

use pulse_core::Client;
use pulse_core::debug::Snapshot;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(module = "/js/voice.js")]
extern "C" {
    /// The voice chat of one client's LiveKit rooms. Clones share everything.
    ///
    /// A speaker is a wallet address or a streamer's identity. The `JsValue`s are the browser's
    /// own objects, to and from which `web-sys` types convert.
    #[derive(Clone, Debug)]
    pub type Voice;

    #[wasm_bindgen(constructor)]
    pub(crate) fn new() -> Voice;
    #[wasm_bindgen(method)]
    fn update(this: &Voice, distance_of: &dyn Fn(String) -> f32);

    /// Publishes a `MediaStreamTrack` in the realm's room, or with `undefined` none.
    #[wasm_bindgen(method)]
    pub fn microphone(this: &Voice, track: &JsValue);
    /// An `AudioNode` of this `AudioContext` with all players in it, faded by their distance.
    #[wasm_bindgen(method, catch)]
    pub fn mixer(this: &Voice, context: &JsValue) -> Result<JsValue, JsValue>;
    /// An `AudioNode` of this `AudioContext` with one speaker in it, whatever their distance.
    #[wasm_bindgen(method, catch)]
    pub fn output(this: &Voice, context: &JsValue, speaker: &str) -> Result<JsValue, JsValue>;
    /// Forgets a speaker's output. Call it when their avatar goes.
    #[wasm_bindgen(method, js_name = removeOutput)]
    pub fn remove_output(this: &Voice, speaker: &str);
    /// Stops or resumes sending.
    #[wasm_bindgen(method, js_name = setMuted)]
    pub fn set_muted(this: &Voice, is_muted: bool);
    /// Whether our microphone is muted.
    #[wasm_bindgen(method, js_name = isMuted)]
    pub fn is_muted(this: &Voice) -> bool;
    /// Everyone who can be heard now, speaking or not: at most the 64 nearest.
    #[wasm_bindgen(method)]
    pub fn speakers(this: &Voice) -> Vec<String>;
    /// Whether a speaker who can be heard is speaking.
    #[wasm_bindgen(method, js_name = isSpeaking)]
    pub fn is_speaking(this: &Voice, speaker: &str) -> bool;
    /// Sets a speaker's volume, from 0 to 4.
    #[wasm_bindgen(method, js_name = setVolume)]
    pub fn set_volume(this: &Voice, speaker: &str, volume: f32);
    /// Stops or resumes hearing one speaker.
    #[wasm_bindgen(method, js_name = setSpeakerMuted)]
    pub fn set_speaker_muted(this: &Voice, speaker: &str, is_muted: bool);
    /// Sets the distance in metres at which players fall silent. The default is 16.
    #[wasm_bindgen(method, js_name = setRange)]
    pub fn set_range(this: &Voice, metres: f32);
    /// By default 1 up to 3 m, a half at 8 m and 0 from 16 m on.
    #[wasm_bindgen(method, js_name = distanceGain)]
    pub fn distance_gain(this: &Voice, metres: f32) -> f32;
}

impl Voice {
    /// Fills in who is speaking, for the debug panel.
    pub fn mark_speaking(&self, snapshot: &mut Snapshot) {
        for peer in &mut snapshot.peers {
            peer.speaking = self.is_speaking(&peer.address.to_string());
        }
    }

    /// Tells the player how far away each speaker is, and who is not to be heard.
    pub(crate) fn follow(&self, client: &Client) {
        self.update(&|speaker| {
            let Some(address) = speaker.parse().ok().filter(|&it| !client.is_silenced(it)) else {
                return f32::NAN;
            };
            let theirs = client.peer(address).and_then(|peer| peer.state());
            client.session().outbound().state().zip(theirs).map_or(
                f32::INFINITY,
                |(ours, theirs)| {
                    let offsets = ours.position.iter().zip(theirs.position).map(|(a, b)| a - b);
                    offsets.map(|offset| offset * offset).sum::<f32>().sqrt()
                },
            )
        });
    }
}
