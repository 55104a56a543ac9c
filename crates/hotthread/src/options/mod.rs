//! Process-wide settings, from code and from `HOTTHREAD_OPTIONS`.

mod parse;

use std::error::Error;
use std::fmt;
use std::str::FromStr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use crate::sys::{self, fence};

const VARIABLE: &str = "HOTTHREAD_OPTIONS";

/// Process-wide settings.
///
/// Set them in code with [`apply`](Self::apply), or without a rebuild in the environment variable
/// `HOTTHREAD_OPTIONS`, which has the last word. It holds `name=value` pairs between commas or
/// spaces, in any letter case, as in `biased_locking=off,yield=sleep,min_sleep=2ms`. A pair that
/// can't be understood is named on standard error and skipped.
///
/// ```
/// use hotthread::{Options, YieldAction};
///
/// let mut options = Options::current();
/// options.yield_action = YieldAction::Nothing;
/// options.apply()?;
/// assert_eq!("yield=nothing".parse(), Ok(options));
/// # Ok::<(), hotthread::OptionsError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// `biased_locking=on|off`: whether a thread can earn a bias. On by default, and of no effect
    /// without the heavy fence. Like HotSpot's `UseBiasedLocking`.
    pub biased_locking: bool,
    /// `heavy_fence=auto|on|off`. Like HotSpot's `UseSystemMemoryBarrier`.
    pub heavy_fence: HeavyFence,
    /// `zero_sleep=yield|sleep`. Like HotSpot's `ConvertSleepToYield`.
    pub zero_sleep: ZeroSleep,
    /// `yield=yield|sleep|nothing`. Like HotSpot's `ConvertYieldToSleep` and `DontYieldALot`.
    pub yield_action: YieldAction,
    /// `min_sleep=1ms`, in `ns`, `us`, `ms` or `s`: how long the two above sleep. Like HotSpot's
    /// `MinSleepInterval`.
    pub min_sleep: Duration,
    /// `attach=auto|on|off`. Like HotSpot's `StartAttachListener` and `DisableAttachMechanism`.
    pub attach: AttachMode,
}

/// Whether to use the system's process-wide memory barrier, which makes unlocking a plain store
/// and biased locking possible. Where the system has none, real fences are used.
///
/// Linux takes 10 to 20 ms to enable it in a process that already has several threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HeavyFence {
    /// Enable it at first use if that takes no time. Otherwise wait until some thread locks so
    /// often that the pause will pay for itself.
    #[default]
    Auto,
    /// Enable it at once.
    On,
    /// Never even ask the system, as a sandbox may punish that.
    Off,
}

/// What [`sleep`](crate::sleep) does when given no time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ZeroSleep {
    /// Offer the processor to other threads.
    #[default]
    Yield,
    /// Sleep for [`Options::min_sleep`], uninterruptibly.
    Sleep,
}

/// What [`yield_now`](crate::yield_now) does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum YieldAction {
    /// Offer the processor to other threads.
    #[default]
    Yield,
    /// Sleep for [`Options::min_sleep`], uninterruptibly.
    Sleep,
    /// Return at once.
    Nothing,
}

/// Whether tools such as `jstack` can attach to the process. That needs the cargo feature `attach`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum AttachMode {
    /// Once the program calls `attach::enable`.
    #[default]
    Auto,
    /// From when these options are applied, or from the library's first use.
    On,
    /// `attach::enable` fails. A socket that is already open stays so.
    Off,
}

/// Starts a service of a higher layer, if this build has it.
pub(crate) type Starter = Option<fn() -> std::io::Result<()>>;

/// Why options were refused.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptionsError {
    /// No option has this name.
    UnknownName(String),
    /// The option doesn't take this value.
    BadValue {
        /// The option.
        name: &'static str,
        /// What it was given.
        value: String,
        /// What it takes.
        expected: &'static str,
    },
    /// The heavy fence can't be switched off, as locks already rely on it.
    HeavyFenceInUse,
    /// Attach couldn't be switched on, for this reason.
    AttachFailed(String),
}

/// Points to a leaked copy, so that readers share no lock. Options change a few times at most.
static CURRENT: LazyLock<AtomicPtr<Options>> = LazyLock::new(|| {
    let mut options = Options::default();
    for error in options.overlay_environment() {
        sys::warn(format_args!("{VARIABLE}: {error}"));
    }
    options.heavy_fence.apply().expect("no fence is used before the options are read");
    AtomicPtr::new(options.keep())
});

impl Options {
    /// The options in force.
    #[must_use]
    pub fn current() -> Self {
        // SAFETY: each value is a leaked box, which is never written after its release.
        unsafe { *CURRENT.load(Acquire) }
    }

    /// Puts these options in force, apart from those that `HOTTHREAD_OPTIONS` sets.
    ///
    /// # Errors
    /// [`OptionsError::HeavyFenceInUse`], and then nothing changes. To be sure of switching the
    /// fence off, do it before any other call to this library. After
    /// [`OptionsError::AttachFailed`] the other options are in force.
    pub fn apply(mut self) -> Result<(), OptionsError> {
        let before = Self::current();
        // Mistakes in the variable were reported when it was first read.
        self.overlay_environment();
        self.heavy_fence.apply()?;
        if self != before {
            CURRENT.store(self.keep(), Release);
        }
        // What the environment asks for is started, or reported, at the library's first use.
        if Self::from_environment().attach == AttachMode::On { Ok(()) } else { self.attach.apply() }
    }

    /// Starts what the environment asks for. Each thread calls this once it can use the library.
    pub(crate) fn start_services() {
        static IS_DONE: AtomicBool = AtomicBool::new(false);

        if !IS_DONE.swap(true, Relaxed)
            && let Err(error) = Self::from_environment().attach.apply()
        {
            sys::warn(format_args!("{VARIABLE}: {error}"));
        }
    }

    fn from_environment() -> Self {
        let mut options = Self::default();
        options.overlay_environment();
        options
    }

    /// A copy that lasts for ever, as readers take no lock. Each distinct value is stored once.
    fn keep(self) -> *mut Self {
        static KEPT: Mutex<Vec<&Options>> = Mutex::new(Vec::new());
        let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        let copy = kept.iter().copied().find(|&&other| other == self).unwrap_or_else(|| {
            let copy = &*Box::leak(Box::new(self));
            kept.push(copy);
            copy
        });
        std::ptr::from_ref(copy).cast_mut()
    }

    fn overlay_environment(&mut self) -> Vec<OptionsError> {
        static TEXT: LazyLock<String> = LazyLock::new(|| {
            std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().into_owned()
        });
        parse::overlay(self, &TEXT)
    }
}

impl HeavyFence {
    fn apply(self) -> Result<(), OptionsError> {
        if self == Self::Off {
            return fence::forbid().map_err(|fence::InUse| OptionsError::HeavyFenceInUse);
        }
        fence::allow();
        if self == Self::On {
            fence::enable();
        }
        Ok(())
    }
}

impl AttachMode {
    fn apply(self) -> Result<(), OptionsError> {
        const NO_FEATURE: &str = "this program was built without hotthread's feature \"attach\"";

        match (self, crate::START_ATTACH) {
            (Self::On, Some(start)) => start().map_err(|error| error.to_string()),
            (Self::On, None) => Err(NO_FEATURE.to_owned()),
            (Self::Auto | Self::Off, _) => Ok(()),
        }
        .map_err(OptionsError::AttachFailed)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            biased_locking: true,
            heavy_fence: HeavyFence::default(),
            zero_sleep: ZeroSleep::default(),
            yield_action: YieldAction::default(),
            min_sleep: Duration::from_millis(1),
            attach: AttachMode::default(),
        }
    }
}

/// Reads the format of `HOTTHREAD_OPTIONS`, over the defaults.
impl FromStr for Options {
    type Err = OptionsError;

    fn from_str(text: &str) -> Result<Self, OptionsError> {
        let mut options = Self::default();
        parse::overlay(&mut options, text).into_iter().next().map_or(Ok(options), Err)
    }
}

impl fmt::Display for OptionsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownName(name) => {
                write!(f, "unknown option {name:?}; the options are {}", parse::names().join(", "))
            }
            Self::BadValue { name, value, expected } => {
                write!(f, "option {name} takes {expected}, not {value:?}")
            }
            Self::HeavyFenceInUse => f.write_str(
                "the heavy fence is already in use; switch it off before any other call",
            ),
            Self::AttachFailed(cause) => write!(f, "attach stays off: {cause}"),
        }
    }
}

impl Error for OptionsError {}
