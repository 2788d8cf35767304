//! Unreal's nDisplay, which is in left-handed centimetres with X ahead, Y right and Z up.
//!
//! Unreal ignores letter case in keys and names, and so does this.

use std::collections::{BTreeMap, BTreeSet};

use super::Converted;
use super::json::{Json, shorten};
use super::rig::{Machine, Rig, Viewer, Viewport, Window};
use crate::geometry::{Rotation, Vector, add};

/// The longest chain of parents. A longer one is taken for a loop.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Transform,
    Camera,
    Screen,
}

struct Component<'a> {
    name: &'a str,
    json: Json<'a>,
    kind: Kind,
    parent: String,
    location: Vector,
    rotation: Rotation,
}

struct Camera {
    viewer: usize,
    eye: &'static str,
}

/// All maps are keyed by names in lower case.
struct Importer<'a> {
    rig: Rig,
    components: BTreeMap<String, Component<'a>>,
    cameras: BTreeMap<String, Camera>,
    /// The screens used so far, with their walls.
    screens: BTreeMap<String, Option<usize>>,
}

pub(super) fn read(root: &Json<'_>) -> Converted<Rig> {
    let version = root.required("version")?;
    if !matches!(version.text()?.split_once('.'), Some(("4", "27") | ("5", _))) {
        return Err(
            version.error("only 4.27 and 5.00 are read; export the file from a newer Unreal")
        );
    }
    let mut importer = Importer {
        rig: Rig { format: "nDisplay", ..Rig::default() },
        components: read_components(&root.required("scene")?)?,
        cameras: BTreeMap::new(),
        screens: BTreeMap::new(),
    };
    importer.read_cameras()?;
    importer.read_cluster(&root.required("cluster")?)?;
    importer.warn_of_screens_on_the_head()?;

    let Importer { mut rig, components, screens, .. } = importer;
    for (key, screen) in components.iter().filter(|(_, it)| it.kind == Kind::Screen) {
        if !screens.contains_key(key) {
            rig.leave_out(&screen.json, "no `simple` viewport shows it");
        }
    }
    let windows = rig.followers.iter().chain([&rig.leader]).flat_map(|it| &it.windows);
    if windows.flat_map(|window| &window.viewports).all(|viewport| viewport.eye == "mono") {
        rig.warn(
            "Unreal takes two-eye stereo from its command line; if you use it, set eye = \"both\"",
        );
    }
    Ok(rig)
}

fn read_components<'a>(scene: &Json<'a>) -> Converted<BTreeMap<String, Component<'a>>> {
    let mut components = BTreeMap::new();
    for (key, kind) in
        [("xforms", Kind::Transform), ("cameras", Kind::Camera), ("screens", Kind::Screen)]
    {
        for (name, json) in scene.entries(key)? {
            let triple = |key, keys| {
                json.optional(key, |it| it.numbers(keys, Some(0.0))).map(Option::unwrap_or_default)
            };
            let [x, y, z] = triple("location", ["x", "y", "z"])?.map(|cm| cm / 100.0);
            let [yaw, pitch, roll] = triple("rotation", ["yaw", "pitch", "roll"])?;
            let component = Component {
                name,
                kind,
                parent: json.optional("parentId", Json::text)?.unwrap_or_default().to_lowercase(),
                location: [y, z, -x],
                rotation: Rotation::from_angles(yaw, pitch, roll),
                json: json.clone(),
            };
            if components.insert(name.to_lowercase(), component).is_some() {
                return Err(json.error("another part of the scene has this name"));
            }
        }
    }
    Ok(components)
}

impl<'a> Importer<'a> {
    /// A component, then its parents up to the root.
    fn chain<'s>(&'s self, first: &'s Component<'a>) -> Converted<Vec<&'s Component<'a>>> {
        let (mut chain, mut last) = (vec![first], first);
        while !last.parent.is_empty() {
            let missing = || {
                last.json.error(format_args!("its parent \"{}\" is missing", shorten(&last.parent)))
            };
            last = self.components.get(&last.parent).ok_or_else(missing)?;
            chain.push(last);
            if chain.len() > MAX_DEPTH {
                return Err(first.json.error("its chain of parents is a loop, or too long"));
            }
        }
        Ok(chain)
    }

    fn read_cameras(&mut self) -> Converted<()> {
        for (key, camera) in self.components.iter().filter(|(_, it)| it.kind == Kind::Camera) {
            let (chain, json) = (self.chain(camera)?, &camera.json);
            let centimetres = json.optional("interpupillaryDistance", Json::number)?.unwrap_or(6.4);
            let viewer = Viewer {
                name: format!("camera \"{}\"", shorten(camera.name)),
                position: to_room(&chain, [0.0; 3]),
                rotation: chain.iter().fold(Rotation::NONE, |below, it| it.rotation.after(below)),
                eye_distance: centimetres / 100.0,
            };
            let eye =
                json.optional("stereoOffset", |it| match it.text()?.to_lowercase().as_str() {
                    "none" | "" => Ok("mono"),
                    "left" => Ok("left"),
                    "right" => Ok("right"),
                    _ => Err(it.error("must be none, left or right")),
                })?;
            if json.flag("swapEyes")? {
                self.rig.warn(format_args!(
                    "{}: swapEyes is left out; it acts only in two-eye stereo",
                    json.path
                ));
            }
            let camera = Camera { viewer: self.rig.viewers.len(), eye: eye.unwrap_or("mono") };
            self.cameras.insert(key.clone(), camera);
            self.rig.viewers.push(viewer);
        }
        if self.cameras.is_empty() {
            self.cameras.insert("defaultviewpoint".into(), Camera { viewer: 0, eye: "mono" });
            self.rig.warn("the scene has no camera, so the head is at its origin");
            let (name, rotation) = ("the default camera".into(), Rotation::NONE);
            self.rig.viewers.push(Viewer {
                name,
                position: [0.0; 3],
                rotation,
                eye_distance: 0.064,
            });
        }
        Ok(())
    }

    fn read_cluster(&mut self, cluster: &Json<'_>) -> Converted<()> {
        let primary =
            cluster.get("masterNode").map_or_else(|| cluster.required("primaryNode"), Ok)?;
        let primary = primary.required("id")?;
        let (primary_name, mut has_leader) = (primary.text()?.to_lowercase(), false);
        for (name, node) in cluster.entries("nodes")? {
            let machine = Machine {
                name: name.to_owned(),
                host: node.optional("host", |host| self.rig.host(host))?.flatten(),
                windows: Vec::from_iter(self.read_window(&node)?),
            };
            if name.to_lowercase() == primary_name && !std::mem::replace(&mut has_leader, true) {
                self.rig.leader = machine;
            } else {
                self.rig.add_follower(&node, machine)?;
            }
        }
        if has_leader { Ok(()) } else { Err(primary.error("no node has this name")) }
    }

    fn read_window(&mut self, node: &Json<'_>) -> Converted<Option<Window>> {
        let rectangle = |it: &Json<'_>| it.numbers(["x", "y", "w", "h"], Some(0.0));
        let place = node.optional("window", rectangle)?;
        let mut window = Window {
            position: place.map(|[x, y, ..]| [x, y]),
            size: place.map(|[.., width, height]| [width, height]),
            fullscreen: node.flag("fullScreen")?,
            ..Window::default()
        };
        self.warn_if_on(node, "outputRemap", "bEnable")?;
        let viewports = node.entries("viewports")?;
        // A full-screen window may have no size. Its viewports then say how large it is.
        let mut extent = [0.0f64; 2];
        for (_, json) in &viewports {
            let [x, y, w, h] = json.optional("region", rectangle)?.unwrap_or_default();
            extent = [extent[0].max(x + w), extent[1].max(y + h)];
        }
        let [width, height] = window.size.filter(|size| !size.contains(&0.0)).unwrap_or(extent);
        for (_, json) in viewports {
            let Some(wall) = self.read_wall(&json)? else { continue };
            let area =
                json.optional("region", rectangle)?.map_or([0.0, 0.0, 1.0, 1.0], |[x, y, w, h]| {
                    [x / width, y / height, w / width, h / height]
                });
            let area = self.rig.fit_area(&json, area);
            self.warn_if_on(&json, "overscan", "bEnabled")?;
            let name = json.optional("camera", Json::text)?.unwrap_or_default().to_lowercase();
            let camera = match name.as_str() {
                "" => self.cameras.get("defaultviewpoint").or(self.cameras.values().next()),
                name => self.cameras.get(name),
            };
            let &Camera { viewer, eye } = camera.ok_or_else(|| {
                json.error(format_args!("no camera is named \"{}\"", shorten(&name)))
            })?;
            window.viewports.push(Viewport { wall, viewer, eye, area });
        }
        Ok(Some(window).filter(|window| !window.viewports.is_empty()))
    }

    /// A screen moves with the head if it hangs on a camera, or on a camera's parent that does
    /// not carry every screen.
    fn warn_of_screens_on_the_head(&mut self) -> Converted<()> {
        let screens = self.screens.keys().filter_map(|key| self.components.get(key));
        let chains = screens.map(|screen| self.chain(screen)).collect::<Converted<Vec<_>>>()?;
        let cameras = self.components.values().filter(|it| it.kind == Kind::Camera);
        let mounts: BTreeSet<_> = cameras.map(|camera| &camera.parent).collect();
        let mut loads = BTreeMap::new();
        chains.iter().flatten().for_each(|it| *loads.entry(&it.parent).or_insert(0) += 1);
        let is_on_head = |it: &&Component<'_>| {
            it.kind == Kind::Camera
                || mounts.contains(&it.parent) && loads[&it.parent] < chains.len()
        };
        let moving = chains.iter().filter(|chain| chain.iter().any(is_on_head));
        let paths: Vec<_> = moving.map(|chain| chain[0].json.path.clone()).collect();
        for path in paths {
            self.rig
                .warn(format_args!("{path} hangs on the head; as a wall it stays where it starts"));
        }
        Ok(())
    }

    fn warn_if_on(&mut self, owner: &Json<'_>, key: &str, switch: &str) -> Converted<()> {
        if let Some(feature) = owner.get(key) {
            feature.settle();
            if feature.flag(switch)? {
                self.rig.leave_out(&feature, "it changes the picture after the projection");
            }
        }
        Ok(())
    }

    fn read_wall(&mut self, viewport: &Json<'_>) -> Converted<Option<usize>> {
        let policy = viewport.required("projectionPolicy")?;
        let kind = policy.required("type")?.text()?;
        if !kind.eq_ignore_ascii_case("simple") {
            let reason =
                format!("its policy is \"{}\", and only \"simple\" is a flat wall", shorten(kind));
            self.rig.leave_out(viewport, reason);
            return Ok(None);
        }
        let name = policy.required("parameters")?.required("screen")?;
        let key = name.text()?.to_lowercase();
        if let Some(&Some(wall)) = self.screens.get(&key) {
            return Ok(Some(wall));
        }
        let screen = self.components.get(&key).filter(|it| it.kind == Kind::Screen);
        let screen = screen
            .ok_or_else(|| name.error(format_args!("no screen is named \"{}\"", shorten(&key))))?;
        let chain = self.chain(screen)?;
        let size = screen.json.required("size")?.numbers(["width", "height"], None)?;
        let [x, y] = size.map(|centimetres| centimetres / 200.0);
        let corners = [[-x, -y, 0.0], [x, -y, 0.0], [-x, y, 0.0]].map(|it| to_room(&chain, it));
        let wall = self.rig.add_wall(viewport, screen.name, corners)?;
        self.screens.insert(key, wall);
        Ok(wall)
    }
}

fn to_room(chain: &[&Component<'_>], point: Vector) -> Vector {
    chain.iter().fold(point, |point, it| add(it.rotation.apply(point), it.location))
}
