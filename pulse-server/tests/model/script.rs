//! What can happen, and the script that a seed draws from it.

use pulse_core::Rng;

pub(crate) const DEVICES: usize = 4;
/// The even ones are guests.
pub(crate) const WALLETS: usize = 6;
pub(crate) const REALM_NAMES: [&str; 2] = ["north", "south"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    /// The application on this device makes a call, unless it is not running.
    App(usize, Call),
    /// Something befalls this device or its link.
    Device(usize, Fault),
    /// The relay says goodbye and stays down.
    StopRelay,
    KillRelay,
    StartRelay,
    StopRealm(usize),
    StartRealm(usize),
    /// This realm's `/about` takes so many milliseconds.
    SlowAbout(usize, u64),
    /// So many milliseconds pass.
    Wait(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Call {
    Join(Realm),
    Leave,
    SignIn(usize),
    SignOut,
    Reclaim,
    SetProfile,
    /// Walks to this x, or teleports if that is on another island.
    Walk(f32),
    Teleport(f32),
    StartScene(Scene),
    StopScene(Scene),
    Loop,
    OneShot,
    StopEmote,
    Chat,
    Hold,
    Release,
    Retry,
    Foreground,
    Resume,
    Pulse(bool),
    DualChannel(bool),
    LiveKit(bool),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    /// A new process signs in with this wallet, sets a profile, joins and starts every scene.
    Launch(usize, Realm, Style),
    Crash,
    /// These four last so many milliseconds.
    Stall(u64),
    Sleep(u64),
    HoldUplink(u64),
    Partition(u64),
    /// The link's round trip in milliseconds, and its loss in percent.
    Link(u64, u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Realm {
    Url(usize),
    Name(&'static str),
}

/// How an application is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    /// It uses the Pulse server that a realm names.
    Discovers,
    /// It names its own.
    Plain,
    /// It names its own, and fetches the profiles that the client asks for.
    Fetches,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scene {
    Plaza,
    Gallery,
    /// A global scene.
    Portable,
}

impl Scene {
    pub(crate) const ALL: [Self; 3] = [Self::Plaza, Self::Gallery, Self::Portable];

    pub(crate) fn id(self) -> &'static str {
        ["plaza", "gallery", "portable"][self as usize]
    }

    /// The x of its one parcel.
    pub(crate) fn parcel(self) -> Option<i32> {
        [Some(0), Some(1), None][self as usize]
    }
}

struct Dice(Rng);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        (self.0.next_u64() % count as u64) as usize
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Mostly short enough to overlap a handshake, and now and then past every timeout.
    fn span(&mut self) -> u64 {
        let limit =
            self.pick(&[40, 40, 400, 400, 400, 2000, 2000, 2000, 7000, 7000, 12_000, 45_000]);
        self.below(limit) as u64
    }

    fn outage(&mut self) -> u64 {
        let limit = self.pick(&[2000, 8000, 8000, 40_000, 120_000]);
        self.below(limit) as u64
    }

    fn realm(&mut self) -> Realm {
        use Realm::{Name, Url};
        self.pick(&[
            Url(0),
            Url(0),
            Url(0),
            Url(0),
            Url(1),
            Url(1),
            Name(REALM_NAMES[0]),
            Name("bare"),
        ])
    }

    /// In either scene, beside them, on another island within Pulse's range, or beyond that.
    fn place(&mut self) -> f32 {
        (self.pick(&[0, 0, 0, 0, 1, 1, 1, 2, 10, 50]) * 16 + 1 + self.below(15)) as f32
    }

    fn style(&mut self) -> Style {
        self.pick(&[Style::Discovers, Style::Plain, Style::Fetches])
    }

    /// Usually the device's own.
    fn wallet(&mut self, device: usize) -> usize {
        if self.below(2) == 0 { device } else { self.below(WALLETS) }
    }

    /// A call, and often one that undoes it later, so that most players end up somewhere.
    fn call(&mut self, device: usize) -> (Call, Option<Call>) {
        use Call::*;
        let (scene, is_on) = (self.pick(&Scene::ALL), self.below(3) == 0);
        match self.below(30) {
            0..3 => (Join(self.realm()), Some(Join(Realm::Url(0)))),
            3 => (Leave, Some(Join(self.realm()))),
            4..6 => (SignIn(self.wallet(device)), Some(SignIn(device))),
            6..8 => (SignOut, Some(SignIn(self.wallet(device)))),
            8..11 => (SetProfile, None),
            11..14 => (Walk(self.place()), None),
            14..16 => (Teleport(self.place()), None),
            16 => (StartScene(scene), None),
            17 => (StopScene(scene), Some(StartScene(scene))),
            18..20 => (Loop, Some(self.pick(&[StopEmote, OneShot, Loop, SignIn(WALLETS - 1)]))),
            20 => (OneShot, None),
            21 => (Chat, Some(Chat)),
            22..24 => (Hold, Some(self.pick(&[Release, Resume]))),
            24..26 => (self.pick(&[Reclaim, Retry, Foreground, Resume]), None),
            26..28 => (Pulse(is_on), Some(Pulse(!is_on))),
            28 => (DualChannel(is_on), None),
            _ => (LiveKit(is_on), Some(LiveKit(!is_on))),
        }
    }

    fn fault(&mut self, device: usize) -> (Fault, Option<Fault>) {
        let launch = Fault::Launch(self.wallet(device), self.realm(), self.style());
        match self.below(10) {
            0 => (launch, None),
            1 => (Fault::Crash, Some(launch)),
            2..4 => (Fault::Stall(self.outage()), None),
            4 => (Fault::Sleep(self.outage()), None),
            5 => (Fault::HoldUplink(self.outage() / 4), None),
            6..8 => (Fault::Partition(self.outage()), None),
            _ => (Fault::Link(self.below(400) as u64, self.below(25) as u8), None),
        }
    }

    fn step(&mut self, device: usize) -> (Step, Option<Step>) {
        let realm = self.pick(&[0, 0, 1]);
        match self.below(44) {
            0..27 => {
                let (call, later) = self.call(device);
                (Step::App(device, call), later.map(|call| Step::App(device, call)))
            }
            27..37 => {
                let (fault, later) = self.fault(device);
                (Step::Device(device, fault), later.map(|fault| Step::Device(device, fault)))
            }
            37 => (self.pick(&[Step::StopRelay, Step::KillRelay]), Some(Step::StartRelay)),
            38 => (Step::StopRealm(realm), Some(Step::StartRealm(realm))),
            39 => (Step::SlowAbout(realm, self.outage() / 4), None),
            // Pairs that chance would seldom bring together.
            40 => {
                let hold = Fault::HoldUplink(1000 + self.below(3500) as u64);
                (Step::Device(device, hold), Some(Step::App(device, Call::Walk(47.0))))
            }
            _ => {
                let owner = (device + 1) % 3;
                let answer = self.pick(&[
                    Call::Resume,
                    Call::Resume,
                    Call::Retry,
                    Call::Reclaim,
                    Call::SignIn(owner),
                ]);
                (Step::App(device, Call::SignIn(owner)), Some(Step::App(owner, answer)))
            }
        }
    }
}

pub(crate) fn draw(seed: u64) -> Vec<Step> {
    let mut dice = Dice(Rng::new(seed));
    let devices = dice.pick(&[3, 3, DEVICES]);
    // Races need steps to meet, so a script dwells on one device and repeats itself.
    let focus = dice.below(devices);
    let mut drawn: Vec<(Step, Option<Step>)> = Vec::new();
    let mut steps: Vec<Step> = Vec::new();
    for _ in 0..4 + dice.below(12) {
        let device = if dice.below(2) == 0 { focus } else { dice.below(devices) };
        let repeats = !drawn.is_empty() && dice.below(5) == 0;
        let (step, later) = if repeats { dice.pick(&drawn) } else { dice.step(device) };
        drawn.push((step, later));
        let place = dice.below(steps.len() + 1);
        steps.insert(place, step);
        if let Some(later) = later.filter(|_| dice.below(3) > 0) {
            steps.insert(place + 1 + dice.below((steps.len() - place).min(4)), later);
        }
    }

    let mut script = Vec::new();
    for device in 0..devices {
        let realm = if dice.below(4) == 0 { dice.realm() } else { Realm::Url(0) };
        script.push(Step::Device(device, Fault::Launch(device, realm, dice.style())));
        // Only a slow link leaves room for a call between a question and its answer.
        if device == focus || dice.below(2) == 0 {
            let link = Fault::Link(dice.below(400) as u64, dice.pick(&[0, 0, 5, 25]));
            script.push(Step::Device(device, link));
        }
    }
    for step in steps {
        if dice.below(3) > 0 {
            script.push(Step::Wait(dice.span()));
        }
        script.push(step);
    }
    script.push(Step::Wait(dice.span()));
    script
}
