//! `pulse demo --web`: the demo's world, and a page that joins it.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::failure::{Failure, Outcome};
use crate::output::{Output, note};
use crate::world::{self, Site, World};
use crate::{address, stop};

/// Where `cargo xtask web` leaves the page, in the sources that this program was built from.
const BUILT_PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../bindings/web/demo/dist");

/// The path, the file and the type of each part of the page.
const FILES: [(&str, &str, &str); 4] = [
    ("/", "index.html", "text/html; charset=utf-8"),
    ("/main.js", "main.js", "text/javascript"),
    ("/style.css", "style.css", "text/css"),
    ("/pulse.wasm", "pulse.wasm", "application/wasm"),
];

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "In a browser")]
pub(super) struct Web {
    /// Print a URL, and serve a page there in which you walk among the bots
    #[arg(long)]
    pub(super) web: bool,
    /// The page's address; 0.0.0.0:8000 lets a phone in [default: a free port on loopback]
    #[arg(long, value_name = "ADDR", requires = "web", value_parser = address::listen)]
    http: Option<SocketAddr>,
    /// The built page [default: where `cargo xtask web` puts it]
    #[arg(long, value_name = "FOLDER", requires = "web")]
    assets: Option<PathBuf>,
}

impl Web {
    pub(super) fn run(self, bots: u16, length: Option<Duration>, output: Output) -> Outcome {
        let folder = self.assets.unwrap_or_else(|| BUILT_PAGE.into());
        let read = |(path, name, kind)| Ok((path, kind, read_asset(&folder, name)?));
        let mut files = FILES.into_iter().map(read).collect::<Outcome<Vec<_>>>()?;
        files.push(("/scenes.json", "application/json", scenes().into()));
        let address = self.http.unwrap_or(world::ANY_PORT);
        let world = World::start_with_site(bots.into(), Site { address, files })?;

        let (url, began) = (format!("{}/", world.url()), Instant::now());
        output.emit(&json!({ "url": url }), &url)?;
        note("Open that in a browser; each tab is a player. Ctrl-C stops.");
        note(format_args!("From another terminal: {}", world.join_command()));
        while !stop::requested() && length.is_none_or(|length| began.elapsed() < length) {
            std::thread::sleep(Duration::from_millis(50));
        }
        drop(world);
        if output.json {
            let seconds = began.elapsed().as_secs_f64();
            output.line(json!({ "url": url, "bots": bots, "seconds": seconds }))?;
        }
        Ok(())
    }
}

fn read_asset(folder: &Path, name: &str) -> Outcome<Vec<u8>> {
    let path = folder.join(name);
    std::fs::read(&path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Failure::job(format!(
            "the page has not been built: there is no {}\n\
             Run `cargo xtask web` in a checkout of the repository; it needs Node. If this program \
             was built elsewhere, also pass --assets CHECKOUT/bindings/web/demo/dist",
            path.display()
        )),
        _ => Failure::job(format!("cannot read {}: {error}", path.display())),
    })
}

/// Each scene's id, and its south-west and north-east parcels.
fn scenes() -> String {
    let scenes = world::plots().into_iter().map(|plot| {
        let (low, high) = (plot.south_west, plot.north_east);
        json!({ "id": plot.id, "southWest": [low.x, low.z], "northEast": [high.x, high.z] })
    });
    scenes.collect::<serde_json::Value>().to_string()
}
