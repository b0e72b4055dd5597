//! Tells databases apart by what they say of themselves, since one has many addresses.

#[derive(Clone, Debug, PartialEq)]
pub enum Identity {
    /// A standby has the identity of its primary.
    Postgres {
        /// `None` if the login may not ask for it.
        cluster: Option<String>,
        database_oid: String,
    },
    /// A whole server, since a connection reaches all its databases.
    MySql {
        server: String,
        /// It shows signs of following another server. Only a privileged login could learn which.
        is_replica: bool,
    },
    File {
        device: u64,
        inode: u64,
    },
    CannotSay,
}

impl Identity {
    pub fn may_be(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::CannotSay, _) | (_, Self::CannotSay) => true,
            (Self::Postgres { cluster, database_oid }, Self::Postgres { cluster: theirs, database_oid: their_oid }) => {
                database_oid == their_oid && (cluster == theirs || cluster.is_none() || theirs.is_none())
            }
            (Self::MySql { server, is_replica }, Self::MySql { server: theirs, is_replica: follows }) => {
                server == theirs || *is_replica || *follows
            }
            (Self::File { .. }, Self::File { .. }) => self == other,
            (Self::Postgres { .. } | Self::MySql { .. } | Self::File { .. }, _) => false,
        }
    }

    /// False where a schema is only one connection's name for the database.
    pub fn has_schemas(&self) -> bool {
        matches!(self, Self::Postgres { .. } | Self::MySql { .. })
    }
}
