//! A client that takes its own turns when the page has no frames.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::time::Duration;

use wasm_bindgen::prelude::*;

use crate::{GameClient, clock};

/// A tick is skipped if the client was polled this recently.
const FRESH: Duration = Duration::from_millis(30);

#[wasm_bindgen(module = "/js/bell.js")]
extern "C" {
    #[derive(Clone, Debug)]
    pub(crate) type Bell;
    #[wasm_bindgen(constructor)]
    pub(crate) fn new() -> Bell;
    #[wasm_bindgen(method)]
    fn listen(this: &Bell, listener: &Closure<dyn Fn(bool)>);
    #[wasm_bindgen(method)]
    fn stop(this: &Bell);
}

/// The [`GameClient`] of a [`BackgroundClient`], which takes no turn of its own while this is held.
pub type ClientGuard<'a> = RefMut<'a, GameClient>;

/// A [spawned](GameClient::spawn) client. Dropping it disconnects.
#[derive(Debug)]
pub struct BackgroundClient {
    client: Rc<RefCell<GameClient>>,
    bell: Bell,
    _listener: Closure<dyn Fn(bool)>,
}

impl BackgroundClient {
    pub(crate) fn new(client: GameClient, after_turn: impl Fn() + 'static) -> Self {
        let bell = client.bell.clone();
        let client = Rc::new(RefCell::new(client));
        let shared = Rc::downgrade(&client);
        let listener = Closure::<dyn Fn(bool)>::new(move |has_input: bool| {
            let Some(client) = shared.upgrade() else { return };
            // A guard is held across an `await`; a later tick makes up for this turn.
            let Ok(mut client) = client.try_borrow_mut() else { return };
            if has_input || clock::now() - client.polled_at >= FRESH {
                client.poll();
                drop(client);
                after_turn();
            }
        });
        bell.listen(&listener);
        Self { client, bell, _listener: listener }
    }

    /// The client. Still [poll](GameClient::poll) it on each frame, for the newest movement.
    ///
    /// # Panics
    ///
    /// If another guard is held.
    pub fn lock(&self) -> ClientGuard<'_> {
        self.client.borrow_mut()
    }
}

impl Drop for BackgroundClient {
    fn drop(&mut self) {
        self.bell.stop();
    }
}
