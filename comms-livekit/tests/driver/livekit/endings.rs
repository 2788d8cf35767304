//! Tokens, leaving, being sent away, and coming back.

use comms_livekit::{ConnectionMode, RoomDriver};
use pulse_core::link::Delivery::Reliable;
use pulse_core::rooms::io::{LeaveReason, RoomCommand, RoomInput};
use serde_json::json;

use super::member::{Member, in_both_modes};
use super::server::{ROOM, Server, token};
use crate::support::{ID, join_room, next, start_with};

#[test]
#[ignore = "run by cargo xtask interop"]
fn malformed_forged_and_expired_tokens_are_unauthorized() {
    in_both_modes(|server, mode| {
        for bad in ["nonsense".into(), token("ann", 600) + "AAAA", token("ann", -600)] {
            let mut ann = Member::knock(server, mode, &bad);
            assert_eq!(next(&mut ann.driver), RoomInput::Left(LeaveReason::Unauthorized));
        }
    });
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn the_refreshed_token_joins_and_evicts_the_older_session() {
    in_both_modes(|server, mode| {
        let mut older = Member::join(server, mode, "ann");
        let refreshed = older.take(|input| match input {
            RoomInput::TokenRefreshed(token) => Some(token.clone()),
            _ => None,
        });
        let mut newer = Member::knock(server, mode, refreshed.expose());
        newer.expect(&RoomInput::Opened);
        older.expect(&RoomInput::Left(LeaveReason::DuplicateIdentity));
        assert!(!older.unread.contains(&RoomInput::Reconnecting));
    });
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn removal_deletion_and_shutdown_each_have_their_reason() {
    in_both_modes(|server, mode| {
        let [mut ann, mut bob] = ["ann", "bob"].map(|id| Member::join(server, mode, id));
        server.admin("RemoveParticipant", &json!({ "room": ROOM, "identity": "ann" }));
        ann.expect(&RoomInput::Left(LeaveReason::Removed));
        server.admin("DeleteRoom", &json!({ "room": ROOM }));
        bob.expect(&RoomInput::Left(LeaveReason::RoomClosed));

        // The server does not wait for its last messages to be written, so may exit without a word.
        let is_told = (0..3).any(|_| {
            let mut cy = Member::join(server, mode, "cy");
            // The first signal only makes the server wait for its rooms to empty.
            server.signal("TERM");
            server.signal("INT");
            let reason = cy.take(|input| match input {
                RoomInput::Left(reason) => Some(Some(*reason)),
                RoomInput::Reconnecting => Some(None),
                _ => None,
            });
            drop(cy);
            server.restart();
            reason.inspect(|&reason| assert_eq!(reason, LeaveReason::ServerShutdown)).is_some()
        });
        assert!(is_told, "three shutdowns came without their reason");
    });
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn last_words_arrive_after_a_close_and_after_a_drop() {
    in_both_modes(|server, mode| {
        let [mut ann, mut bob, mut cy] =
            ["ann", "bob", "cy"].map(|id| Member::join(server, mode, id));
        bob.send(Reliable, &["ann"], vec![1; 20_000]);
        bob.driver.handle_command(ID, RoomCommand::Close);
        assert_eq!(ann.data_from("bob").len(), 20_000);
        ann.expect(&RoomInput::ParticipantLeft("bob".into()));

        cy.send(Reliable, &[], "bye");
        drop(cy);
        assert_eq!(ann.data_from("cy"), "bye");
        ann.expect(&RoomInput::ParticipantLeft("cy".into()));
    });
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn after_a_crash_the_room_comes_back_with_what_was_sent_meanwhile() {
    in_both_modes(|server, mode| {
        // Ann has a runtime of her own, to be held up until the witness is in the new room.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let builder = RoomDriver::builder().connection_mode(mode).runtime(runtime.handle().clone());
        let mut ann =
            Member::from(start_with(builder, join_room(server.address, &token("ann", 600))));
        ann.expect(&RoomInput::Opened);
        let mut bob = Member::join(server, mode, "bob");
        ann.driver.handle_command(ID, RoomCommand::SetMetadata("kept".into()));
        ann.send(Reliable, &[], "before");
        assert_eq!(bob.data_from("ann"), "before");
        bob.expect_present("ann", "kept");
        ann.expect_present("bob", "");

        server.crash();
        ann.expect(&RoomInput::Reconnecting);
        drop(bob);
        ann.send(Reliable, &[], "meanwhile");
        let (release, held) = std::sync::mpsc::channel::<()>();
        runtime.spawn(async move { held.recv() });
        server.restart();
        let mut cy = Member::join(server, mode, "cy");
        drop(release);

        ann.expect(&RoomInput::Opened);
        ann.expect(&RoomInput::ParticipantLeft("bob".into()));
        cy.expect_present("ann", "kept");
        assert_eq!(cy.data_from("ann"), "meanwhile");
    });
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn a_server_that_goes_silent_is_noticed_and_rejoined() {
    let server = Server::start();
    let [mut ann, mut bob] =
        ["ann", "bob"].map(|id| Member::join(&server, ConnectionMode::Single, id));
    server.signal("STOP");
    ann.expect(&RoomInput::Reconnecting);
    bob.expect(&RoomInput::Reconnecting);
    server.signal("CONT");
    ann.expect(&RoomInput::Opened);
    bob.expect(&RoomInput::Opened);
    ann.send(Reliable, &[], "back");
    assert_eq!(bob.data_from("ann"), "back");
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn pings_keep_an_idle_room_while_a_dead_server_is_given_up() {
    let (living, mut dead) = (Server::start(), Server::start());
    let mut idle = Member::join(&living, ConnectionMode::SubscriberPrimary, "ann");
    let mut stranded = Member::join(&dead, ConnectionMode::Single, "ann");
    dead.crash();
    // This takes over half a minute, twice what the living server allows without a ping.
    let cause = stranded.failure();
    assert!(cause.contains("10 attempts to rejoin failed: cannot connect"), "{cause}");

    let mut bob = Member::join(&living, ConnectionMode::Single, "bob");
    bob.send(Reliable, &[], "awake?");
    assert_eq!(idle.data_from("bob"), "awake?");
    assert!(!idle.unread.contains(&RoomInput::Reconnecting));
}
