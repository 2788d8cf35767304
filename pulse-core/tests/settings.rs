//! Settings, from the links and flags that people give.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulse_core::Parcel;
use pulse_core::link::Endpoint;
use pulse_core::settings::{
    DclEnv, Deeplink, Deployment, Effects, Flags, PulseRealm, ServiceGroup, Setting, Settings,
    Source, Switch, Warning,
};

fn link(query: &str) -> Deeplink {
    format!("decentraland://open?{query}").parse().expect("the link is valid")
}

fn endpoint(text: &str) -> Endpoint {
    text.parse().expect("the endpoint is valid")
}

fn flags(set: impl FnOnce(&mut Flags)) -> Flags {
    let mut flags = Flags::default();
    set(&mut flags);
    flags
}

fn from_environment(name: &str, value: &str) -> Settings {
    let variable = |asked: &str| (asked == name).then(|| value.to_owned());
    Settings::default().with_environment(variable).expect("the variable is valid")
}

#[test]
fn pulse_is_opt_in_and_the_rest_is_as_without_it() {
    let settings = from_environment("PULSE_SERVER", " ");
    assert!(!settings.pulse_enabled() && !settings.multiplayer_debug());
    assert!(settings.dual_channel() && settings.livekit_enabled());
    assert_eq!(settings.pulse_endpoint().to_string(), "pulse-server.decentraland.org:7777");
    assert_eq!(settings.warnings().count(), 0);
}

#[test]
fn each_layer_beats_those_below_it_on_enabling() {
    let state =
        |settings: &Settings| (settings.pulse_enabled(), settings.source(Setting::PulseEnabled));
    let mut settings = Settings::default();
    settings.set_remote_flag(true);
    assert_eq!(state(&settings), (true, Source::RemoteFlag));

    let mut settings = from_environment("PULSE_REALM", "test");
    settings.set_remote_flag(false);
    assert_eq!(
        (state(&settings), settings.pulse_realm()),
        ((true, Source::Environment), Some("test"))
    );
    let mut settings = settings.with_flags(flags(|flags| {
        (flags.pulse, flags.pulse_server) = (Some(false), Some(endpoint("flag")));
    }));
    assert_eq!(state(&settings), (false, Source::Flag));
    settings.apply_link(&link("pulse=true"));
    assert_eq!(state(&settings), (true, Source::Link));
    settings.switch(Switch::Pulse(false));
    assert_eq!(state(&settings), (false, Source::Runtime));
    settings.apply_link(&link("pulse=1"));
    assert_eq!(state(&settings), (true, Source::Link));
}

#[test]
fn the_endpoint_comes_from_link_then_flag_then_environment_then_dclenv() {
    let host = |settings: &Settings| settings.pulse_endpoint().host().to_owned();
    let settings = Settings::default().with_launch_link(&link("dclenv=comms::today,org"));
    assert_eq!(host(&settings), "pulse-server.decentraland.zone");
    let settings =
        from_environment("PULSE_SERVER", "variable").with_launch_link(&link("dclenv=zone"));
    assert_eq!(host(&settings), "variable");
    let mut settings =
        settings.with_flags(flags(|flags| flags.pulse_server = Some(endpoint("flag"))));
    assert_eq!(host(&settings), "flag");
    settings.apply_link(&link("pulse-server=link"));
    settings.approve_endpoint(&endpoint("link"));
    assert_eq!(host(&settings), "link");
}

#[test]
fn fault_27_a_flag_applied_again_does_not_undo_a_link() {
    let flag = flags(|flags| flags.dual_channel = Some(false));
    let mut settings = Settings::default().with_flags(flag.clone());
    assert!(!settings.dual_channel());
    settings.apply_link(&link("dual-channel=true"));
    settings.switch(Switch::LiveKit(false));
    settings.switch(Switch::LiveKit(true));
    assert!(settings.with_flags(flag).dual_channel());
}

#[test]
fn fault_28_an_endpoint_from_a_link_is_not_used_until_it_is_approved() {
    let mut settings = Settings::default();
    let effects = settings.apply_link(&link("pulse=true&pulse-server=first:9&pulse-realm=r"));
    assert!(effects.needs_approval && !effects.clears_strikes);
    assert_eq!(settings.pending_endpoint(), Some(&endpoint("first:9")));
    assert_eq!(settings.pulse_endpoint(), Settings::default().pulse_endpoint());
    assert!(!settings.pulse_enabled());

    let mut rejected = settings.clone();
    rejected.reject_endpoint(&endpoint("first:9"));
    assert_eq!(rejected, Settings::default());

    let mut swapped = settings.clone();
    swapped.apply_link(&link("pulse-server=second"));
    assert_eq!(swapped.approve_endpoint(&endpoint("first:9")), Effects::default());
    assert!(!swapped.pulse_enabled());

    assert!(settings.approve_endpoint(&endpoint("first:9")).clears_strikes);
    assert!(settings.pulse_enabled() && settings.pending_endpoint().is_none());
    assert_eq!(
        (settings.pulse_endpoint(), settings.pulse_realm()),
        (endpoint("first:9"), Some("r"))
    );

    let again = settings.apply_link(&link("pulse-server=first:9"));
    assert!(again.clears_strikes && !again.needs_approval);
}

#[test]
fn turning_pulse_off_beats_an_endpoint_beside_or_before_it() {
    for queries in [&["pulse=false&pulse-server=a"][..], &["pulse-server=a", "pulse=no"]] {
        let mut settings = Settings::default().with_flags(flags(|flags| flags.pulse = Some(true)));
        for query in queries {
            settings.apply_link(&link(query));
        }
        assert!(!settings.pulse_enabled());
        settings.approve_endpoint(&endpoint("a"));
        assert_eq!((settings.pulse_enabled(), settings.pulse_endpoint()), (false, endpoint("a")));
    }
}

#[test]
fn only_asking_for_pulse_clears_strikes() {
    for (query, clears) in [("pulse=true", true), ("pulse=false", false), ("livekit=true", false)] {
        assert_eq!(Settings::default().apply_link(&link(query)).clears_strikes, clears);
    }
}

#[test]
fn a_dclenv_flag_beats_the_launch_link_and_a_later_link_signs_out() {
    let flag = flags(|flags| flags.dclenv = Some(Deployment::Today.into()));
    let mut settings =
        Settings::default().with_flags(flag.clone()).with_launch_link(&link("dclenv=zone"));
    assert_eq!(
        settings,
        Settings::default().with_launch_link(&link("dclenv=zone")).with_flags(flag)
    );
    assert_eq!(settings.dclenv().to_string(), "today");
    assert!(!settings.apply_link(&link("dclenv=auth::today,TODAY")).signs_out);
    assert!(settings.apply_link(&link("dclenv=zone")).signs_out);
}

#[test]
fn dclenv_prints_canonically_and_moves_the_comms_services() {
    let text = " ORG ,, marketplace::today, comms::today,Comms :: Zone,auth::org";
    let dclenv: DclEnv = text.parse().unwrap();
    assert_eq!(dclenv.to_string(), "comms::zone,marketplace::today,org");
    assert_eq!(dclenv.deployment(ServiceGroup::Marketplace), Deployment::Today);
    assert_eq!(
        dclenv.gatekeeper_url(),
        "https://comms-gatekeeper.decentraland.zone/get-scene-adapter"
    );
}

#[test]
fn pasted_links_resolve_like_clean_ones() {
    let query =
        "pulse-server=[::1]:9&livekit=false&multiplayer_debug=true&position=-9,12&realm=a.eth";
    let clean = link(query);
    assert_eq!((clean.position(), clean.realm()), (Some(Parcel::new(-9, 12)), Some("a.eth")));
    let encoded: String =
        format!("decentraland://open?{query}").bytes().map(|b| format!("%{b:02x}")).collect();
    for pasted in [
        format!(" \"decentraland://open?{query}\"\r\n"),
        format!("“https://mobile.dclexplorer.com/?{query}”"),
        format!("<HTTP://Play.Decentraland.org/jump/?{query}#top>"),
        format!("decentraland.org?utm_source=x&pulse=&flag&{query}&"),
        format!("decentraland://{query}"),
        format!("?livekit=true&{query}"),
        query.replace('&', "&amp;"),
        query
            .replace("livekit=false", "LiveKit=NO")
            .replace("multiplayer_debug=true", "livekit_debug=1"),
        query.replace("[::1]:9", "%5B%3a%3A1%5D%3A9").replace(",12", "%2C+12"),
        encoded,
    ] {
        assert_eq!(pasted.parse().as_ref(), Ok(&clean), "{pasted}");
    }
}

#[test]
fn a_zone_host_implies_its_dclenv_unless_one_is_given() {
    assert_eq!("https://decentraland.zone/play".parse(), Ok(link("dclenv=zone")));
    assert_eq!("https://decentraland.zone/?dclenv=org".parse(), Ok(link("dclenv=org")));
}

#[test]
fn errors_name_the_bad_value() {
    for (text, named) in [
        ("?pulse-server=host:99999", "pulse-server: bad port \"99999\""),
        ("?dclenv=staging", "dclenv: \"staging\""),
        ("?dclenv=pulse::zone,org", "dclenv: \"pulse\""),
        ("?dclenv=comms::zone", "exactly one default"),
        ("?dclenv=org,zone", "exactly one default"),
        ("?dclenv=%1b[2J", r"\u{1b}[2J"),
        ("https://decentraland.org@other.example/?token=1", "\"https://other.example\" is not"),
        ("https://notdecentraland.org/?pulse=true", "is not a Decentraland link"),
        ("127.0.0.1:7777", "\"127.0.0.1:7777\" is not"),
        (&format!("?pulse-realm={}", "r".repeat(256)), "256 characters"),
        (&"?".repeat(9000), "9000 bytes"),
    ] {
        let error = text.parse::<Deeplink>().unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
    }
    let error = Settings::default().with_environment(|_| Some("host:x".into())).unwrap_err();
    assert!(error.to_string().starts_with("PULSE_SERVER: bad port \"x\""));
}

#[test]
fn an_unrecognised_value_warns_and_leaves_the_setting_alone() {
    let mut settings = Settings::default();
    settings.switch(Switch::MultiplayerDebug(true));
    settings.apply_link(&link("livekit=nope&multiplayer_debug=false&position=here"));
    assert!(settings.livekit_enabled() && settings.multiplayer_debug());
    let warnings: Vec<_> = settings.warnings().map(|warning| warning.to_string()).collect();
    assert_eq!(warnings.len(), 2);
    assert_eq!(warnings[0], "ignored livekit=nope: expected true or false");
    settings.apply_link(&link("livekit=false"));
    assert_eq!(settings.warnings().collect::<Vec<_>>(), [Warning::NoAvatarSource]);
}

#[test]
fn a_long_preview_id_is_hashed() {
    assert_eq!(PulseRealm::local_preview(&"a".repeat(251)).as_str().len(), 255);
    // The digest of a million times "a" is a test vector of FIPS 180.
    assert_eq!(
        PulseRealm::local_preview(&"a".repeat(1_000_000)).as_str(),
        "lsd:sha256:cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_link_changes_the_server_by_itself(
        words in prop::collection::vec(prop::sample::select(vec![
            "?", "&", "=", "%", "%3", "é", "/", "#", ":", "host", "true", "&pulse=", "&pulse-server=",
        ]), 0..12),
    ) {
        if let Ok(link) = words.concat().parse() {
            let settings = Settings::default().with_launch_link(&link);
            prop_assert_eq!(settings.pulse_endpoint(), Settings::default().pulse_endpoint());
        }
    }
}
