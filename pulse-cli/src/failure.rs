//! How a command ends badly, and the exit status that says so.

use std::fmt::Display;
use std::io;
use std::process::ExitCode;

/// The result of a command.
pub(crate) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The arguments or a file were wrong: status 2.
    Input(String),
    /// The job could not be done: status 1.
    Job(String),
    /// Whoever read stdout has gone, as `head` does: status 0, and nothing to say.
    ClosedPipe,
}

impl Failure {
    pub(crate) fn input(cause: impl Display) -> Self {
        Self::Input(cause.to_string())
    }

    pub(crate) fn job(cause: impl Display) -> Self {
        Self::Job(cause.to_string())
    }

    /// Tells the user and gives the exit status.
    pub(crate) fn report(self) -> ExitCode {
        let (cause, status) = match self {
            Self::Input(cause) => (cause, 2),
            Self::Job(cause) => (cause, 1),
            Self::ClosedPipe => return ExitCode::SUCCESS,
        };
        crate::output::note(format_args!("error: {cause}"));
        ExitCode::from(status)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::job(error),
        }
    }
}
