//! A warning about a result: what is missing or doubtful, and how to fix that.

use std::fmt;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostic {
    /// What happened and to which file, as one clause without a full stop.
    pub cause: String,
    /// The flag or command that fixes the problem.
    pub remedy: Option<String>,
    /// The number of samples, of all events, that lack a name, code or a caller because of it.
    pub samples: u64,
    /// Diagnostics with the same topic are merged into one.
    pub topic: Option<Topic>,
}

/// What a diagnostic is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    /// A file is missing. The text describes the file.
    MissingFile(String),
    /// A part of the kernel has no symbols.
    KernelNames,
    /// No file has the code of the kernel's image.
    KernelCode,
    /// simpleperf has only the names of generated code.
    EmbeddedNames,
    /// Samples are missing because a file is cut off or unreadable. It holds the message.
    CutOff(String),
    VirtualMachines,
    /// Call chains end in code that has no frame pointer.
    FramePointers,
}

impl Diagnostic {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), ..Self::default() }
    }

    /// A diagnostic about a recording that lacks an unknown part of its samples.
    pub fn cut_off(cause: String) -> Self {
        Self::new(&cause).about(Topic::CutOff(cause))
    }

    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    pub fn about(self, topic: Topic) -> Self {
        Self { topic: Some(topic), ..self }
    }

    pub fn affecting(self, samples: u64) -> Self {
        Self { samples, ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.remedy {
            Some(remedy) => write!(f, "{}; {remedy}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}
