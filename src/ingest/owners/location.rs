//! An address with the space that it is in. With a time, that is all that gives it a meaning.

use crate::model::{Address, Pid};
use crate::perf::CpuMode;

/// Whose addresses: those of a pid, whichever programs ran under it, or of no process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpaceId(pub u32);

impl SpaceId {
    pub const KERNEL: Self = Self(0);
    pub const GUEST_KERNEL: Self = Self(1);
    pub const GUEST_USER: Self = Self(2);
    pub const HYPERVISOR: Self = Self(3);
    /// Where the outer frames lie that a call chain lacks.
    pub const TRUNCATED: Self = Self(4);
    /// Where the frame lies that a call chain skips.
    pub const MISSING_CALLER: Self = Self(5);
    /// It leaves room for pid -1, which a sample without one has.
    const OF_PID_0: u32 = 7;

    #[inline]
    pub fn of(pid: Pid) -> Self {
        Self(Self::OF_PID_0.wrapping_add_signed(pid.0))
    }

    pub fn pid(self) -> Option<Pid> {
        (self > Self::MISSING_CALLER)
            .then(|| Pid(self.0.wrapping_sub(Self::OF_PID_0).cast_signed()))
    }

    /// The space of code that runs in `mode` for the process that has this space.
    #[inline]
    pub fn in_mode(self, mode: CpuMode) -> Self {
        let elsewhere = match mode {
            CpuMode::User | CpuMode::Unknown | CpuMode::Kernel => Self::KERNEL,
            CpuMode::GuestKernel => Self::GUEST_KERNEL,
            CpuMode::GuestUser => Self::GUEST_USER,
            CpuMode::Hypervisor => Self::HYPERVISOR,
        };
        // This form needs no jump table.
        let is_own = matches!(mode, CpuMode::User | CpuMode::Unknown);
        std::hint::select_unpredictable(is_own, self, elsewhere)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub space: SpaceId,
    pub address: Address,
}

impl Location {
    pub const TRUNCATED: Self = Self { space: SpaceId::TRUNCATED, address: Address(0) };
    pub const MISSING_CALLER: Self = Self { space: SpaceId::MISSING_CALLER, address: Address(0) };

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
