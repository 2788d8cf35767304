//! Keeping a session when its socket is lost, and moving to another node or region.

use comms_livekit::ConnectionMode;
use livekit_protocol::leave_request::Action;
use pulse_core::link::Delivery::Reliable;
use pulse_core::rooms::io::RoomInput;

use super::member::{Member, in_both_modes};
use super::proxy::Proxy;
use super::server::{Server, free_port};

#[test]
#[ignore = "run by cargo xtask interop"]
fn a_resumed_session_loses_no_data_and_nobody_sees_it_leave() {
    in_both_modes(|server, mode| {
        let proxy = Proxy::to(server);
        let mut ann = Member::join_at(proxy.address, mode, "ann");
        let mut bob = Member::join(server, mode, "bob");
        let session = server.participant("ann")["sid"].clone();
        for is_invited in [false, true] {
            for number in 0..100u8 {
                match number {
                    30 if is_invited => proxy.send_away(Action::Resume, &[]),
                    30 => proxy.cut(),
                    60 => ann.expect(&RoomInput::Reconnecting),
                    _ => {}
                }
                ann.send(Reliable, &[], vec![number; 2000]);
                bob.send(Reliable, &[], vec![number; 2000]);
            }
            ann.expect(&RoomInput::Opened);
            for number in 0..100 {
                assert_eq!((ann.data_from("bob")[0], bob.data_from("ann")[0]), (number, number));
            }
        }
        assert_eq!(server.participant("ann")["sid"], session);
        let mut news = ann.unread.iter().chain(&bob.unread);
        assert!(!news.any(|input| matches!(input, RoomInput::ParticipantLeft(_))));
    });
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn a_node_that_takes_over_is_sent_the_data_that_it_lacks() {
    in_both_modes(|server, mode| {
        let (proxy, other_node) = (Proxy::to(server), Server::start());
        let mut ann = Member::join_at(proxy.address, mode, "ann");
        let mut bob = Member::join(server, mode, "bob");
        let mut cy = Member::join(&other_node, mode, "cy");
        ann.send(Reliable, &[], "before");
        assert_eq!(bob.data_from("ann"), "before");

        proxy.migrate_to(&other_node);
        ann.expect(&RoomInput::Reconnecting);
        ann.send(Reliable, &[], "meanwhile");
        assert_eq!([(); 2].map(|()| cy.data_from("ann")), ["before", "meanwhile"]);
        cy.send(Reliable, &[], "welcome");
        assert_eq!(ann.data_from("cy"), "welcome");
    });
}

#[test]
#[ignore = "run by cargo xtask interop"]
fn a_leave_sends_us_to_the_first_of_its_regions_that_answers() {
    let (home, region) = (Server::start(), Server::start());
    let proxy = Proxy::to(&home);
    let mut ann = Member::join_at(proxy.address, ConnectionMode::Single, "ann");
    let mut bob = Member::join(&region, ConnectionMode::Single, "bob");
    proxy.send_away(Action::Reconnect, &[([127, 0, 0, 1], free_port()).into(), region.address]);
    ann.expect(&RoomInput::Reconnecting);
    ann.send(Reliable, &[], "moved");
    assert_eq!(bob.data_from("ann"), "moved");
}
