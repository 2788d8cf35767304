//! SGCT's JSON configuration, whose axes and metres are ours.

mod tracking;

use std::array::from_fn;

use super::Converted;
use super::json::{Json, shorten};
use super::rig::{Corners, Machine, Rig, Viewer, Viewport, Window, normal};
use crate::geometry::{Rotation, Vector, add, scale};

struct Importer<'a> {
    rig: Rig,
    /// In the order of the rig's viewers.
    user_names: Vec<&'a str>,
}

pub(super) fn read(root: &Json<'_>) -> Converted<Rig> {
    if let Some(version) = root.get("version")
        && version.number()? != 1.0
    {
        return Err(version.error("only version 1 is read"));
    }
    let mut importer =
        Importer { rig: Rig { format: "SGCT", ..Rig::default() }, user_names: Vec::new() };
    importer.read_users(root)?;
    tracking::read(root, &mut importer.rig)?;
    if let Some(scene) = root.get("scene") {
        importer
            .rig
            .leave_out(&scene, "it moves the content, not the walls; apply it in the program");
    }

    let master = importer.rig.host(&root.required("masteraddress")?)?;
    let plain =
        |host: &Option<String>| host.as_ref().map(|it| it.replace("localhost", "127.0.0.1"));
    let mut has_leader = false;
    for (index, node) in root.items("nodes")?.iter().enumerate() {
        let host = importer.rig.host(&node.required("address")?)?;
        let mut machine = Machine { name: format!("node-{index}"), host, windows: Vec::new() };
        for window in node.items("windows")? {
            machine.windows.extend(importer.read_window(&window)?);
        }
        if plain(&machine.host) == plain(&master) && !std::mem::replace(&mut has_leader, true) {
            importer.rig.leader = machine;
        } else {
            importer.rig.add_follower(node, machine)?;
        }
    }
    importer.rig.leader.host = master;
    Ok(importer.rig)
}

impl<'a> Importer<'a> {
    fn read_users(&mut self, root: &Json<'a>) -> Converted<()> {
        for user in root.items("users")? {
            let name = user.optional("name", Json::text)?.unwrap_or("default");
            let (rotation, offset) = transform(&user)?.unwrap_or((Rotation::NONE, [0.0; 3]));
            let position = user.optional("pos", point)?.unwrap_or_default();
            self.user_names.push(name);
            self.rig.viewers.push(Viewer {
                name: format!("user \"{}\"", shorten(name)),
                position: add(rotation.apply(position), offset),
                rotation,
                eye_distance: user.optional("eyeseparation", Json::number)?.unwrap_or(0.06),
            });
        }
        match self.user_names.len() {
            1..=256 => Ok(()),
            _ => Err(root.error("`users` must list 1 to 256 viewers")),
        }
    }

    fn read_window(&mut self, json: &Json<'_>) -> Converted<Option<Window>> {
        let mut window = Window {
            position: json.optional("pos", pair)?,
            size: json.optional("size", pair)?,
            monitor: json.optional("monitor", Json::number)?,
            fullscreen: json.flag("fullscreen")?,
            viewports: Vec::new(),
        };
        let stereo = json.optional("stereo", Json::text)?.map(str::to_lowercase);
        let stereo = stereo.filter(|mode| mode != "none" && mode != "no_stereo");
        if let Some(mode) = &stereo {
            self.rig.warn(format_args!(
                "stereo \"{}\" becomes eye = \"both\"; the program must combine the eyes",
                shorten(mode)
            ));
        }
        self.warn_of_warps(json, &["scalablemesh"]);
        for viewport in json.items("viewports")? {
            window.viewports.extend(self.read_viewport(&viewport, stereo.is_some())?);
        }
        if window.viewports.is_empty() {
            self.rig.leave_out(json, "it shows no wall");
            return Ok(None);
        }
        Ok(Some(window))
    }

    fn read_viewport(&mut self, json: &Json<'_>, is_stereo: bool) -> Converted<Option<Viewport>> {
        let Some(wall) = self.read_wall(json)? else { return Ok(None) };
        self.warn_of_warps(json, &["mesh", "blendmask", "blacklevelmask"]);
        let eye = json.optional("eye", |it| match it.text()?.to_lowercase().as_str() {
            "center" => Ok("mono"),
            "left" => Ok("left"),
            "right" => Ok("right"),
            _ => Err(it.error("must be center, left or right")),
        })?;
        let eye = if is_stereo { "both" } else { eye.unwrap_or("mono") };
        let viewer = json.optional("user", |user| {
            let name = user.text()?;
            let index = self.user_names.iter().position(|known| *known == name);
            index.ok_or_else(|| user.error("no user has this name"))
        })?;
        if !json.flag("tracked")? && self.rig.tracker.is_some() {
            self.rig.warn(format_args!("{} is not tracked, but will follow the head", json.path));
        }
        // SGCT measures from the lower left.
        let [left, bottom] = json.optional("pos", pair)?.unwrap_or([0.0; 2]);
        let [width, height] = json.optional("size", pair)?.unwrap_or([1.0; 2]);
        let area = self.rig.fit_area(json, [left, 1.0 - bottom - height, width, height]);
        Ok(Some(Viewport { wall, viewer: viewer.unwrap_or(0), eye, area }))
    }

    fn warn_of_warps(&mut self, owner: &Json<'_>, keys: &[&str]) {
        for file in keys.iter().filter_map(|key| owner.get(key)) {
            if file.text().is_ok_and(|path| !path.is_empty()) {
                self.rig.leave_out(
                    &file,
                    "a layout has no warping or blending, and a mesh may replace the frustum",
                );
            }
        }
    }

    fn read_wall(&mut self, viewport: &Json<'_>) -> Converted<Option<usize>> {
        let Some(projection) = viewport.get("projection").filter(|it| !it.is_null()) else {
            self.rig.leave_out(viewport, "it has no projection");
            return Ok(None);
        };
        let kind = projection.required("type")?.text()?;
        let corners = match kind.to_lowercase().as_str() {
            "planarprojection" => corners_from_angles(&projection)?,
            "projectionplane" => {
                let corner = |key| point(&projection.required(key)?);
                let (origin, up) = (corner("lowerleft")?, corner("upperleft")?);
                [origin, add(add(origin, corner("upperright")?), scale(up, -1.0)), up]
            }
            _ => {
                self.rig.leave_out(viewport, format_args!("{} is no flat wall", shorten(kind)));
                return Ok(None);
            }
        };
        match self.rig.find_wall(corners) {
            Some(wall) => Ok(Some(wall)),
            None => self.rig.add_wall(viewport, side_of_room(corners), corners),
        }
    }
}

/// The user's position plays no part: SGCT places the plane about the origin.
fn corners_from_angles(projection: &Json<'_>) -> Converted<Corners> {
    let fov = projection.required("fov")?;
    let tangent = |side, whole| {
        let half = fov.optional(whole, Json::number)?.map(|degrees| degrees / 2.0);
        let degrees = fov.optional(side, Json::number)?.or(half);
        let degrees =
            degrees.ok_or_else(|| fov.error(format_args!("needs `{side}` or `{whole}`")))?;
        match degrees.abs() {
            ..90.0 => Ok(degrees.to_radians().tan()),
            _ => Err(fov.error(format_args!("a flat wall cannot reach {degrees} degrees {side}"))),
        }
    };
    let (left, right) = (tangent("left", "hfov")?, tangent("right", "hfov")?);
    let (down, up) = (tangent("down", "vfov")?, tangent("up", "vfov")?);
    let distance = projection.optional("distance", Json::number)?;
    let distance = distance.or(fov.optional("distance", Json::number)?).unwrap_or(10.0);
    let rotation = projection.optional("orientation", orientation)?.unwrap_or(Rotation::NONE);
    let offset = projection.optional("offset", point)?.unwrap_or_default();
    Ok([[-left, -down], [right, -down], [-left, up]]
        .map(|[x, y]| add(rotation.apply(scale([x, y, -1.0], distance)), offset)))
}

/// SGCT's walls have no names, so they are named for where they stand.
fn side_of_room(corners: Corners) -> &'static str {
    let normal = normal(corners);
    let axis = (0..3).max_by(|&a, &b| normal[a].abs().total_cmp(&normal[b].abs())).unwrap_or(2);
    [["left", "right"], ["floor", "ceiling"], ["front", "back"]][axis]
        [usize::from(normal[axis] < 0.0)]
}

fn pair(json: &Json<'_>) -> Converted<[f64; 2]> {
    json.numbers(["x", "y"], None)
}

fn point(json: &Json<'_>) -> Converted<Vector> {
    json.numbers(["x", "y", "z"], None)
}

/// A quaternion wins over angles. SGCT would ignore an incomplete set of either, which is more
/// likely a mistake than meant.
fn orientation(json: &Json<'_>) -> Converted<Rotation> {
    json.settle();
    match (json.numbers(["x", "y", "z", "w"], None), json.numbers(["yaw", "pitch", "roll"], None)) {
        (Ok(quaternion), _) => {
            Rotation::normalized(quaternion).ok_or_else(|| json.error("is no rotation"))
        }
        (_, Ok([yaw, pitch, roll])) => Ok(Rotation::from_angles(yaw, pitch, roll)),
        _ => {
            Err(json.error("needs numbers for all of yaw, pitch and roll, or all of x, y, z and w"))
        }
    }
}

/// The rotation and offset in an `orientation` or, failing that, a column-major `matrix`.
fn transform(owner: &Json<'_>) -> Converted<Option<(Rotation, Vector)>> {
    let numbers = owner.items("matrix")?.iter().map(Json::number).collect::<Converted<Vec<_>>>()?;
    if let Some(rotation) = owner.optional("orientation", orientation)? {
        return Ok(Some((rotation, [0.0; 3])));
    }
    owner.optional("matrix", |matrix| {
        let numbers: [f64; 16] =
            numbers.try_into().map_err(|_| matrix.error("must be 16 numbers"))?;
        let column = |index: usize| from_fn(|row| numbers[4 * index + row]);
        let rotation = Rotation::from_columns(from_fn(column));
        Ok((
            rotation.ok_or_else(|| matrix.error("may only turn and move, not scale or mirror"))?,
            column(3),
        ))
    })
}
