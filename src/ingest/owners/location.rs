//! An address together with its address space. With a time, that is enough to resolve it.

use crate::model::{Address, Pid};
use crate::perf::CpuMode;

/// What a [`SpaceId`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// The addresses of a pid, whichever programs ran under it.
    Process(Pid),
    Kernel,
    Foreign(Foreign),
    /// Stands in for frames that a call chain lacks. The address means nothing.
    Marker(FrameMarker),
}

/// Code outside the recorded system, of which the recording has no mappings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Foreign {
    GuestKernel,
    GuestUser,
    Hypervisor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameMarker {
    /// The outer frames of the chain were not recorded.
    Truncated,
    /// The chain skips a frame here.
    MissingCaller,
}

/// A [`Space`] packed into one number, since the loader hashes one for each frame of each sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpaceId(pub u32);

impl SpaceId {
    /// The spaces that are no process, in the order of their numbers.
    const OTHERS: [Space; 6] = [
        Space::Kernel,
        Space::Foreign(Foreign::GuestKernel),
        Space::Foreign(Foreign::GuestUser),
        Space::Foreign(Foreign::Hypervisor),
        Space::Marker(FrameMarker::Truncated),
        Space::Marker(FrameMarker::MissingCaller),
    ];
    /// The processes follow. The first has pid -1, which stands for a sample without a pid.
    const OF_PID_0: u32 = Self::OTHERS.len() as u32 + 1;
    pub const KERNEL: Self = Self(0);

    #[inline]
    pub fn of(pid: Pid) -> Self {
        Self(Self::OF_PID_0.wrapping_add_signed(pid.0))
    }

    const fn foreign(foreign: Foreign) -> Self {
        Self(1 + foreign as u32)
    }

    const fn marker(marker: FrameMarker) -> Self {
        Self(4 + marker as u32)
    }

    pub fn unpack(self) -> Space {
        let process = Space::Process(Pid(self.0.wrapping_sub(Self::OF_PID_0).cast_signed()));
        Self::OTHERS.get(self.0 as usize).copied().unwrap_or(process)
    }

    pub fn pid(self) -> Option<Pid> {
        match self.unpack() {
            Space::Process(pid) => Some(pid),
            _ => None,
        }
    }

    /// The space of the code that this process runs in `mode`.
    #[inline]
    pub fn in_mode(self, mode: CpuMode) -> Self {
        let other = match mode {
            CpuMode::User | CpuMode::Unknown | CpuMode::Kernel => Self::KERNEL,
            CpuMode::GuestKernel => Self::foreign(Foreign::GuestKernel),
            CpuMode::GuestUser => Self::foreign(Foreign::GuestUser),
            CpuMode::Hypervisor => Self::foreign(Foreign::Hypervisor),
        };
        // A single `match` would compile to a jump table, which is often mispredicted.
        let is_own = matches!(mode, CpuMode::User | CpuMode::Unknown);
        std::hint::select_unpredictable(is_own, self, other)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub space: SpaceId,
    pub address: Address,
}

impl Location {
    pub const TRUNCATED: Self = Self::marker(FrameMarker::Truncated);
    pub const MISSING_CALLER: Self = Self::marker(FrameMarker::MissingCaller);

    const fn marker(marker: FrameMarker) -> Self {
        Self { space: SpaceId::marker(marker), address: Address(0) }
    }

    #[inline]
    pub fn plus(self, distance: u8) -> Self {
        Self { address: Address(self.address.0.wrapping_add(distance.into())), ..self }
    }

    /// The location of the call that returns to `address`.
    #[inline]
    pub fn returning_to(address: Address, space: SpaceId) -> Self {
        Self { space, address: Address(address.0.wrapping_sub(1)) }
    }
}
