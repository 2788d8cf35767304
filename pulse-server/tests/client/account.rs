//! What belongs to one wallet ends with it, and a new sign-in gets a new chance.

use pulse_core::connection::PulseState;
use pulse_core::profile::Profile;
use pulse_core::rooms::RoomKind;
use pulse_core::rooms::io::RoomCommand;
use pulse_core::{Client, Emote};
use pulse_server::Config;

use crate::seconds;
use crate::stage::Stage;

#[test]
fn nothing_of_one_wallet_is_sent_under_the_next() {
    for signs_out in [true, false] {
        let (mut stage, [me, other]) = Stage::in_plaza(["pulse=true"; 2]);
        let next = stage.identity(9);
        stage.act(me, |client, now| {
            client.play_emote(now, Emote::new("dance")).unwrap();
            client.set_room_metadata(now, "{\"of\":\"Player0\"}");
        });
        stage.run(seconds(1));
        if signs_out {
            stage.act(me, Client::sign_out);
        }
        stage.act(me, |client, now| client.sign_in(now, next));
        stage.run(seconds(15));

        let wallet = stage.wallet(me);
        let said: Vec<_> = stage.said.iter().filter(|(sender, _)| *sender == wallet).collect();
        let said = format!("{said:?} {:?}", stage.network.client(me).rooms());
        assert!(
            said.contains("ProfileResponse")
                && !said.contains("Player0")
                && !said.contains("dance")
        );
        assert_eq!(stage.name(other, me), Some(""));
        assert_eq!(stage.peer(other, me).unwrap().emote(), None);
    }
}

#[test]
fn a_profile_lasts_through_a_sign_out_and_one_set_meanwhile_is_the_next_wallets() {
    let (mut stage, [me, other]) = Stage::in_plaza(["pulse=true"; 2]);
    for (number, name) in [(0, None), (9, Some("Next"))] {
        let identity = stage.identity(number);
        stage.act(me, |client, now| {
            client.sign_out(now);
            name.into_iter().for_each(|name| client.set_profile(now, Profile::new(name)).unwrap());
            client.sign_in(now, identity);
        });
        stage.run(seconds(3));
        assert_eq!(stage.name(other, me), name.or(Some("Player0")));
    }
}

#[test]
fn a_room_attached_for_one_wallet_is_closed_for_the_next() {
    let (mut stage, [me]) = Stage::in_plaza(["pulse=true"]);
    let next = stage.identity(9);
    stage.act(me, |client, now| {
        let room = client.attach_room(now, RoomKind::Scene).unwrap();
        client.sign_in(now, next);
        let mut commands = std::iter::from_fn(|| client.poll_room_command());
        assert!(commands.any(|command| command == (room, RoomCommand::Close)));
    });
}

#[test]
fn a_renewed_chain_of_the_same_wallet_tries_pulse_again() {
    let mut stage = Stage::new();
    stage.network.kill_relay();
    let me = stage.launch("pulse=true");
    stage.run(seconds(60));
    let state = |stage: &Stage| stage.network.client(me).session().connection().state();
    assert_eq!(state(&stage), PulseState::DisabledForSession);

    stage.network.start_relay(Config::new());
    for _ in 0..2 {
        let renewed = stage.identity(0);
        stage.act(me, |client, now| client.sign_in(now, renewed));
        stage.run(seconds(1));
        assert_eq!(state(&stage), PulseState::Established);
    }
    assert_eq!(stage.network.relay().stats().connections, 1, "a working link is kept");
}
