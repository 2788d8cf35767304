//! Stands in the signalling socket, to cut it and to say what only LiveKit Cloud says.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use futures_util::{SinkExt, StreamExt};
use livekit_protocol::signal_request::Message as Asked;
use livekit_protocol::signal_response::Message as Response;
use livekit_protocol::{self as proto, SignalResponse};
use prost::Message as _;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::broadcast;
use tokio_tungstenite::tungstenite::handshake::server::Request;
use tokio_tungstenite::tungstenite::{self, Message};

use super::server::Server;

pub(super) struct Proxy {
    pub(super) address: SocketAddr,
    shared: Arc<Shared>,
    _runtime: Runtime,
}

struct Shared {
    /// The server, and whether it is to take over the session at the next resume.
    node: Mutex<(SocketAddr, bool)>,
    /// Ends the open sockets, with or without a last message.
    cuts: broadcast::Sender<Option<Response>>,
    edit: Box<dyn Fn(&mut Response) + Send + Sync>,
}

impl Proxy {
    pub(super) fn to(server: &Server) -> Self {
        Self::editing(server, |_| {})
    }

    /// `edit` may change each message of the server.
    pub(super) fn editing(
        server: &Server,
        edit: impl Fn(&mut Response) + Send + Sync + 'static,
    ) -> Self {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (node, cuts) = (Mutex::new((server.address, false)), broadcast::Sender::new(4));
        let shared = Arc::new(Shared { node, cuts, edit: Box::new(edit) });
        let (address, for_sockets) = (listener.local_addr().unwrap(), shared.clone());
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(forward(client, for_sockets.clone()));
            }
        });
        Self { address, shared, _runtime: runtime }
    }

    pub(super) fn cut(&self) {
        self.shared.cuts.send(None).unwrap();
    }

    /// Asks the client to come back, and lists these regions.
    pub(super) fn send_away(&self, action: proto::leave_request::Action, regions: &[SocketAddr]) {
        let region = |at| proto::RegionInfo { url: format!("ws://{at}"), ..Default::default() };
        let regions = Some(proto::RegionSettings { regions: regions.iter().map(region).collect() });
        let leave = proto::LeaveRequest { action: action.into(), regions, ..Default::default() };
        self.shared.cuts.send(Some(Response::Leave(leave))).unwrap();
    }

    /// The open-source server takes over no sessions. So the client's resume reaches `node` as a
    /// join, and meets what it would after a migration: a new certificate and new channels.
    pub(super) fn migrate_to(&self, node: &Server) {
        *self.shared.node.lock().unwrap() = (node.address, true);
        self.send_away(proto::leave_request::Action::Resume, &[]);
    }
}

async fn forward(client: TcpStream, shared: Arc<Shared>) -> tungstenite::Result<()> {
    let (mut cuts, mut asked) = (shared.cuts.subscribe(), Request::default());
    let mut client = tokio_tungstenite::accept_hdr_async(client, |request: &Request, response| {
        asked.clone_from(request);
        Ok(response)
    })
    .await?;
    let (node, takes_over) = {
        let (node, takes_over) = &mut *shared.node.lock().unwrap();
        (*node, std::mem::take(takes_over))
    };
    let resource = asked.uri().to_string();
    let resource = if takes_over { as_join(&resource) } else { resource };
    *asked.uri_mut() = format!("ws://{node}{resource}").parse().unwrap();
    let stream = TcpStream::connect(node).await?;
    let (mut server, _) = tokio_tungstenite::client_async(asked, stream).await?;
    let encode = |message| Message::binary(SignalResponse { message }.encode_to_vec());
    let mut our_sid = None;
    loop {
        tokio::select! {
            cut = cuts.recv() => return client.send(encode(cut.unwrap_or_default())).await,
            said = client.next() => match said {
                Some(Ok(said)) if takes_over => {
                    for request in rebuild(&said) {
                        let request = proto::SignalRequest { message: Some(request) };
                        server.send(Message::binary(request.encode_to_vec())).await?;
                    }
                }
                Some(said) => server.send(said?).await?,
                None => return Ok(()),
            },
            said = server.next() => {
                let Some(Ok(said)) = said else { return Ok(()) };
                let Message::Binary(said) = said else { continue };
                let Some(mut said) = SignalResponse::decode(said).unwrap().message else { continue };
                (shared.edit)(&mut said);
                match &mut said {
                    Response::Join(join) if takes_over => {
                        our_sid = join.participant.take().map(|us| us.sid);
                        client.send(encode(Some(Response::Reconnect(Default::default())))).await?;
                        let participants = std::mem::take(&mut join.other_participants);
                        said = Response::Update(proto::ParticipantUpdate { participants });
                    }
                    Response::Update(update) => {
                        update.participants.retain(|listed| Some(&listed.sid) != our_sid.as_ref());
                    }
                    _ => {}
                }
                client.send(encode(Some(said))).await?;
            }
        }
    }
}

/// A server that never knew the session would refuse its state, so it is asked for the tracks. It
/// gives them new sids, and would refuse a mute that names the old one.
fn rebuild(message: &Message) -> Vec<Asked> {
    let request = proto::SignalRequest::decode(message.clone().into_data()).unwrap_or_default();
    let state = match request.message {
        Some(Asked::SyncState(state)) => state,
        Some(Asked::Mute(_)) | None => return Vec::new(),
        Some(other) => return vec![other],
    };
    let add = |published: proto::TrackPublishedResponse| {
        let proto::TrackInfo { name, source, muted, .. } = published.track.unwrap();
        let cid = published.cid;
        Asked::AddTrack(proto::AddTrackRequest { cid, name, source, muted, ..Default::default() })
    };
    state.publish_tracks.into_iter().map(add).collect()
}

fn as_join(resume: &str) -> String {
    let Some((path, encoded)) = resume.split_once("join_request=") else {
        return resume.split_once("&reconnect=1").unwrap().0.into();
    };
    let mut wrapped =
        proto::WrappedJoinRequest::decode(&*URL_SAFE.decode(encoded).unwrap()).unwrap();
    let request = proto::JoinRequest::decode(&*wrapped.join_request).unwrap();
    assert!(request.reconnect);
    let participant_sid = String::new();
    let join = proto::JoinRequest { reconnect: false, participant_sid, ..request };
    wrapped.join_request = join.encode_to_vec();
    format!("{path}join_request={}", URL_SAFE.encode(wrapped.encode_to_vec()))
}
