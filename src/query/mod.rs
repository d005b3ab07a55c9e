//! Filters, totals, call trees and timelines, all derived from a profile.
