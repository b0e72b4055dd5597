//! OIDs for the objects that a project defines.

/// PostgreSQL numbers its users' objects from here, and clients rely on it.
pub const FIRST_USER_OID: u32 = 16_384;

/// Depends only on the kind and name, so it is the same after a restart and on every replica, and says nothing of
/// other objects. It fits the signed integer in which some drivers hold it.
pub fn stable_oid(kind: &str, name: &[&str]) -> u32 {
    let bytes = std::iter::once(&kind).chain(name).flat_map(|part| part.bytes().chain([0]));
    let fnv1a =
        bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    FIRST_USER_OID + (fnv1a % u64::from(i32::MAX as u32 - FIRST_USER_OID)) as u32
}
