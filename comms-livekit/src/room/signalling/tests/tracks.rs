//! Our microphone, and others' audio.

use livekit_protocol::{TrackInfo, TrackSource, TrackType};

use super::super::subscriptions::{FLOOD_PENALTY, MAX_SUBSCRIPTIONS};
use super::*;

fn with_tracks(identity: &str, tracks: &[TrackInfo]) -> ParticipantInfo {
    ParticipantInfo { tracks: tracks.to_vec(), ..info(identity, &format!("PA_{identity}"), 1, "") }
}

fn subscription(tracks: &[&str], subscribe: bool) -> Request {
    let track_sids = tracks.iter().map(|&sid| sid.into()).collect();
    Request::Subscription(proto::UpdateSubscription { track_sids, subscribe, ..Default::default() })
}

fn mute(muted: bool) -> proto::MuteTrackRequest {
    proto::MuteTrackRequest { sid: "mic-1".into(), muted }
}

fn speaking() -> Checked {
    let mut story = Checked::open_with(&[]);
    story.set_microphone(Publish::Live);
    let [Request::AddTrack(track)] = &story.requests()[..] else { panic!() };
    let kind = (track.name.as_str(), track.r#type(), track.source(), track.muted);
    assert_eq!(kind, ("mic", TrackType::Audio, TrackSource::Microphone, false));
    story.hear(published(&track.cid));
    assert!(matches!(&story.requests()[..], [Request::Offer(offer)] if offer.sdp == "0 mic-1"));
    story.connect("a", &[]);
    story
}

#[test]
fn muting_takes_no_offer_and_withdrawing_takes_one() {
    let mut story = speaking();
    story.set_microphone(Publish::Muted);
    story.set_microphone(Publish::Live);
    assert_eq!(story.requests(), [true, false].map(|muted| Request::Mute(mute(muted))));
    story.set_microphone(Publish::Nothing);
    assert!(matches!(&story.requests()[..], [Request::Offer(offer)] if offer.sdp == "0 "));
}

#[test]
fn the_server_can_mute_us_but_cannot_open_a_muted_microphone() {
    let mut story = speaking();
    story.hear(Response::Mute(mute(true)));
    assert!(!story.machine.is_microphone_live());
    story.set_microphone(Publish::Muted);
    story.hear(Response::Mute(mute(false)));
    assert_eq!(story.requests(), [Request::Mute(mute(true))]);
}

#[test]
fn a_track_that_the_server_lost_is_published_again_but_not_one_that_it_removed() {
    let mut story = speaking();
    story.hear(Response::RequestResponse(proto::RequestResponse {
        reason: proto::request_response::Reason::NotFound.into(),
        request: Some(proto::request_response::Request::Mute(mute(false))),
        ..Default::default()
    }));
    assert!(matches!(story.requests()[..], [Request::AddTrack(_), Request::Offer(_)]));

    let mut story = speaking();
    let track_sid = "mic-1".into();
    story.hear(Response::TrackUnpublished(proto::TrackUnpublishedResponse { track_sid }));
    assert!(matches!(story.requests()[..], [Request::Offer(_)]));
}

#[test]
fn a_track_waits_for_the_permission_to_publish() {
    let mut story = Checked::open_with(&[]);
    let allow = |story: &mut Checked, source: TrackSource| {
        let permission = Some(proto::ParticipantPermission {
            can_publish: true,
            can_publish_sources: vec![source.into()],
            ..Default::default()
        });
        story.update(ParticipantInfo { permission, ..info("me", "PA_me", 1, "") });
    };
    allow(&mut story, TrackSource::Camera);
    story.set_microphone(Publish::Live);
    assert_eq!(story.requests(), []);
    allow(&mut story, TrackSource::Microphone);
    assert!(matches!(story.requests()[..], [Request::AddTrack(_)]));
}

#[test]
fn a_player_is_heard_through_a_microphone_and_a_streamer_through_any_audio() {
    let music = |sid| TrackInfo { source: TrackSource::ScreenShareAudio.into(), ..audio(sid) };
    let video = TrackInfo { r#type: TrackType::Video.into(), ..audio("TR_video") };
    let mut story = Checked::open_with(&[
        with_tracks("ann", &[music("TR_music"), audio("TR_ann"), video.clone()]),
        with_tracks("bob", &[music("TR_bob")]),
        with_tracks("bot", &[audio("TR_bot")]),
        with_tracks("streamer", &[video, music("TR_show")]),
    ]);
    story.listen_to(&["ann", "bob", "bot", "streamer"]);
    assert_eq!(story.requests(), [subscription(&["TR_ann", "TR_show"], true)]);
}

#[test]
fn a_section_that_is_used_again_belongs_to_the_track_that_the_map_names() {
    let mut story = Checked::open_with(&["ann", "bob"].map(|who| with_tracks(who, &[audio(who)])));
    story.listen_to(&["ann", "bob"]);
    story.hear(requirement(1));
    story.connect("a", &[(1, "ann")]);
    assert_eq!(story.streams, [(1, "ann".into())]);

    story.hear(requirement(0));
    let mut answer = description(0, "a", &[(2, "ann")]);
    answer.mid_to_track_id.insert("0".into(), "bob".into());
    story.hear(Response::Answer(answer));
    assert_eq!(story.streams, [(2, "bob".into())]);
}

#[test]
fn a_change_that_crosses_an_answer_gets_an_offer_of_its_own() {
    let mut story = Checked::open_with(&[]);
    [2, 2, 0].into_iter().for_each(|audios| story.hear(requirement(audios)));
    story.connect("a", &[]);
    let offers = story.requests();
    assert!(matches!(&offers[..], [Request::Offer(_), Request::Offer(last)] if last.sdp == "2 "));
}

#[test]
fn a_flooding_speaker_is_dropped_for_a_while_and_the_others_stay() {
    let mut story = Checked::open_with(&["ann", "bob"].map(|who| with_tracks(who, &[audio(who)])));
    story.listen_to(&["ann", "bob"]);
    story.hear(requirement(2));
    story.connect("a", &[(1, "ann"), (2, "bob")]);
    story.outputs.clear();
    story.act(|machine, now| machine.handle_flood(now, 1));
    assert_eq!(story.requests(), [subscription(&["ann"], false)]);
    assert_eq!(story.streams, [(2, "bob".into())]);
    for _ in 0..FLOOD_PENALTY.as_secs() {
        assert_eq!(story.requests(), []);
        story.hear(Response::PongResp(proto::Pong::default()));
        story.wait(Duration::from_secs(1));
    }
    assert_eq!(story.requests(), [subscription(&["ann"], true)]);
}

#[test]
fn subscriptions_and_sections_are_bounded() {
    let names: Vec<String> = (0..100).map(|number| number.to_string()).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let others: Vec<_> = names.iter().map(|who| with_tracks(who, &[audio(who)])).collect();
    let mut story = Checked::open_with(&others);
    story.listen_to(&names);
    let [Request::Subscription(asked)] = &story.requests()[..] else { panic!() };
    assert_eq!(asked.track_sids.len(), MAX_SUBSCRIPTIONS);
    story.hear(requirement(usize::MAX));
    assert_eq!(story.reports(), [RoomInput::Reconnecting]);
}
