//! The functions that ask about the user and the objects in reach. The rest go on to the connection.

use std::sync::Arc;

use scrim_types::{Context, Error, RegKind, Result, Session, Type, Value, error};

use crate::scope::{Scope, Settings};
use crate::snapshot::Snapshot;

/// The scope's context, with a session that also knows the catalog.
pub fn with_session(snapshot: Arc<Snapshot>, scope: &Scope) -> Context {
    Context {
        session: Some(Arc::new(CatalogSession { snapshot, settings: scope.settings.clone() })),
        ..scope.context()
    }
}

struct CatalogSession {
    snapshot: Arc<Snapshot>,
    settings: Arc<Settings>,
}

impl CatalogSession {
    /// The schemas on the search path that exist.
    fn schemas(&self) -> impl Iterator<Item = Value> {
        let existing = |name: &'_ String| match name.as_str() {
            "pg_catalog" | "information_schema" => Some(name.as_str().into()),
            _ => Some(self.snapshot.service(&self.settings.rights, name, true)?.name.as_str().into()),
        };
        self.settings.search_path.iter().filter_map(existing)
    }
}

impl Session for CatalogSession {
    fn call(&self, function: &str, args: &[Value]) -> Result<Value> {
        Ok(match function {
            "current_database" => self.settings.database.as_str().into(),
            "current_user" | "session_user" => self.settings.rights.user.as_str().into(),
            "current_schema" => self.schemas().next().unwrap_or(Value::Null),
            "current_schemas" => {
                let mut schemas: Vec<_> = self.schemas().collect();
                if args == [Value::Bool(true)] && !schemas.contains(&"pg_catalog".into()) {
                    schemas.insert(0, "pg_catalog".into());
                }
                Value::Array(schemas.into())
            }
            _ => {
                return self
                    .settings
                    .context
                    .session
                    .as_ref()
                    .ok_or_else(|| Error::unsupported(format!("function {function}")))?
                    .call(function, args);
            }
        })
    }

    fn object_name(&self, kind: RegKind, oid: u32) -> Option<String> {
        Type::from_oid(oid).filter(|_| kind == RegKind::Type).map(|ty| ty.to_string())
    }

    fn object_oid(&self, kind: RegKind, name: &str) -> Result<u32> {
        match Type::builtins().find(|ty| ty.typname() == name || ty.to_string() == name) {
            _ if kind != RegKind::Type => Err(Error::unsupported(format!("type {}", Type::Reg(kind)))),
            found => found.map(|ty| ty.oid()).ok_or_else(|| error!(UNDEFINED_OBJECT, "type \"{name}\" does not exist")),
        }
    }
}
