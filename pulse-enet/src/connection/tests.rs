use super::*;

const LIMITS: Limits = Limits { message: 8192, reordering: 8192, timeout: Duration::from_secs(5) };

/// The recorded datagrams of one side, with their times.
fn recorded(side: &str) -> Vec<(Instant, Vec<u8>)> {
    let lines = include_str!("../../tests/vectors/enet/exchange.jsonl").lines();
    let lines = lines.map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    lines
        .filter(|line| line["from"] == side)
        .map(|line| {
            let at = Instant::from_start(Duration::from_millis(line["ms"].as_u64().unwrap()));
            (at, hex::decode(line["hex"].as_str().unwrap()).unwrap())
        })
        .collect()
}

#[test]
fn a_client_follows_the_recorded_reference_server() {
    let mut client = Connection::dial(Instant::START, LIMITS, 1);
    client.flush(Instant::START);
    let request = client.datagrams().next().unwrap();
    let mut accepted = recorded("client").swap_remove(0).1;
    accepted[12..16].copy_from_slice(&1232_u32.to_be_bytes());
    // All but the MTU, the sent time and the random connect id must match a request that was accepted.
    assert_eq!(
        [&request[..2], &request[4..44], &request[48..]],
        [&accepted[..2], &accepted[4..44], &accepted[48..]]
    );

    let mut story = Vec::new();
    let mut last_sent = None;
    for (at, mut datagram) in recorded("server") {
        if datagram[4] == 0x80 | wire::VERIFY_CONNECT {
            datagram[44..48].copy_from_slice(&request[44..48]);
        }
        let tell = |event: Event<'_>| {
            story.push(match event {
                Event::Message { delivery, bytes } => format!("{delivery:?} {}", bytes.len()),
                other => format!("{other:?}"),
            });
        };
        client.handle_datagram(at, &datagram, tell).unwrap();
        last_sent = client.datagrams().last().or(last_sent);
    }
    let expected =
        ["Connected", "Reliable 4", "Reliable 73", "Unreliable 13", "Closed(InvalidInput)"];
    assert_eq!(story, expected);
    assert_eq!(last_sent.as_ref(), recorded("client").last().map(|(_, datagram)| datagram));
}

/// Hands a datagram over, and tells what came of it.
fn events(to: &mut Connection, now: Instant, datagram: &[u8]) -> Vec<String> {
    let mut events = Vec::new();
    _ = to.handle_datagram(now, datagram, |event| events.push(format!("{event:?}")));
    events
}

/// The recorded server's answer, as it would be to this client's request.
fn answer_to(client: &mut Connection) -> Vec<u8> {
    let (request, mut answer) =
        (client.datagrams().next().unwrap(), recorded("server").remove(0).1);
    answer[44..48].copy_from_slice(&request[44..48]);
    answer
}

#[test]
fn no_datagram_of_an_earlier_connection_disturbs_a_dial() {
    let later = Instant::START + Duration::from_secs(1);
    let acknowledgement_of_a_request = vec![0, 0, wire::ACKNOWLEDGE, 0xff, 0, 1, 0, 1, 0x03, 0xe8];
    let earlier = recorded("server").into_iter().map(|(_, datagram)| datagram);
    for stale in earlier.chain([acknowledgement_of_a_request]) {
        let mut client = Connection::dial(Instant::START, LIMITS, 1);
        assert_eq!(client.datagrams().count(), 1);
        assert_eq!(events(&mut client, Instant::START, &stale), [""; 0], "{stale:02x?}");
        // The first request was lost, so it must be repeated.
        client.service(later, |_| {});
        let answer = answer_to(&mut client);
        assert_eq!(events(&mut client, later, &answer), ["Connected"], "{stale:02x?}");
    }
}

#[test]
fn an_earlier_connections_datagrams_are_no_sign_of_life() {
    let mut client = Connection::dial(Instant::START, LIMITS, 1);
    let answer = answer_to(&mut client);
    assert_eq!(events(&mut client, Instant::START, &answer), ["Connected"]);
    let (later, mut stale) = (Instant::START + LIMITS.timeout, recorded("server"));
    stale[1..].iter_mut().for_each(|(_, datagram)| datagram[0] ^= 0x10);
    for (_, datagram) in stale {
        assert_eq!(events(&mut client, later, &datagram), [""; 0]);
    }
    assert!(client.is_silent(later));
}

#[test]
fn the_reference_servers_acknowledgements_echo_the_times_of_our_datagrams() {
    let stock = |side| {
        recorded(side).into_iter().map(|(_, mut datagram)| {
            Dialect::CSharp.translate(&mut datagram);
            datagram
        })
    };
    let timed = stock("client").filter(|sent| sent[0] & 0x80 != 0);
    let sent: Vec<_> = timed.filter_map(|sent| wire::u16_at(&sent, 2)).collect();
    let answers: Vec<_> = stock("server").collect();
    let commands = answers.iter().flat_map(|answer| wire::commands(answer));
    let echoed: Vec<_> = commands.filter_map(|command| command.acknowledged_time()).collect();
    assert!(!echoed.is_empty() && echoed.iter().all(|time| sent.contains(time)), "{echoed:?}");
}

#[test]
fn an_acknowledgement_confirms_up_to_its_datagram_also_when_enets_time_wraps() {
    let mut client = Connection::dial(Instant::START, LIMITS, 1);
    let answer = answer_to(&mut client);
    let sent = Instant::from_start(Duration::from_millis(64_500));
    events(&mut client, sent, &answer);
    let [high, low] = (enet_time(sent) as u16).to_be_bytes();
    let acknowledgement = [answer[0] & 0x30, 0, wire::ACKNOWLEDGE, 0xff, 0, 2, 0, 2, high, low];
    events(&mut client, sent + Duration::from_millis(400), &acknowledgement);
    assert_eq!(client.confirmed_until(), sent + Duration::from_millis(1));
}
