//! From a token's claims to a user. A claim is named as it stands, or by a path such as `realm_access.roles`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::user::check_user_name;
use crate::{Access, Error, Refusal};

/// No claim makes an admin, or grants a workspace.
#[derive(Clone, Debug, Default)]
pub struct ClaimMapping {
    pub user_claim: String,
    /// It holds a string or an array of them.
    pub roles_claim: Option<String>,
    /// Values of that claim, each with a role that it gives. Where there are none, each value is a role.
    pub roles: Vec<(String, String)>,
    /// The claim of each attribute.
    pub attributes: BTreeMap<String, String>,
    /// The services that every user of the issuer may read.
    pub grants: BTreeSet<String>,
}

impl ClaimMapping {
    pub(super) fn validate(&self) -> Result<(), Error> {
        let roles = self.roles.iter().map(|(_, role)| role.clone()).collect();
        Access { grants: self.grants.clone(), roles, attributes: self.attributes.clone(), ..Access::default() }
            .validate()
    }

    /// A claim that is there and cannot be read refuses the login, since a role or an attribute may restrict.
    pub(super) fn read(&self, claims: &Value) -> Result<(String, Access), Refusal> {
        let name =
            find(claims, &self.user_claim).and_then(scalar).ok_or("the token has no claim that names its user")?;
        check_user_name(&name).map_err(|_| "the token's user has a name that no user may have")?;
        // Many issuers let anyone enter an address.
        if self.user_claim == "email" && find(claims, "email_verified").and_then(scalar).as_deref() != Some("true") {
            return Err("the token's e-mail address is not verified");
        }
        let mut access = Access { grants: self.grants.clone(), ..Access::default() };
        for value in self.roles_claim.iter().flat_map(|claim| values(claims, claim)) {
            let value = scalar(value).ok_or("the token's roles are not strings")?;
            access.roles.extend(self.roles.iter().filter(|(own, _)| *own == value).map(|(_, role)| role.clone()));
            access.roles.extend(self.roles.is_empty().then_some(value));
        }
        for (attribute, claim) in &self.attributes {
            match values(claims, claim) {
                [] => {}
                [value] if let Some(value) = scalar(value) => _ = access.attributes.insert(attribute.clone(), value),
                _ => return Err("a claim for an attribute is not a single value"),
            }
        }
        access.validate().map_err(|_| "the token has a role or an attribute that no user may have")?;
        Ok((name, access))
    }
}

fn find<'a>(claims: &'a Value, name: &str) -> Option<&'a Value> {
    claims.get(name).or_else(|| name.split('.').try_fold(claims, |inner, part| inner.get(part)))
}

fn values<'a>(claims: &'a Value, name: &str) -> &'a [Value] {
    match find(claims, name) {
        None | Some(Value::Null) => &[],
        Some(Value::Array(values)) => values,
        Some(value) => std::slice::from_ref(value),
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn mapping() -> ClaimMapping {
        ClaimMapping {
            user_claim: "sub".into(),
            roles_claim: Some("realm.roles".into()),
            attributes: [("region", "https://corp.example/region"), ("level", "level"), ("absent", "absent")]
                .map(|(attribute, claim)| (attribute.into(), claim.into()))
                .into(),
            ..ClaimMapping::default()
        }
    }

    #[test]
    fn claims_give_roles_and_attributes() {
        let claims =
            json!({"sub": "ana", "realm": {"roles": ["a", "b"]}, "https://corp.example/region": ["north"], "level": 3});
        let (name, access) = mapping().read(&claims).unwrap();
        assert_eq!(
            json!([name, access.roles, access.attributes]),
            json!(["ana", ["a", "b"], {"level": "3", "region": "north"}])
        );
        let chosen = ClaimMapping { roles: vec![("b".into(), "analyst".into())], ..mapping() };
        assert_eq!(json!(chosen.read(&claims).unwrap().1.roles), json!(["analyst"]));
    }

    #[test]
    fn a_claim_that_cannot_be_read_refuses_the_login() {
        for claims in [
            json!({}),
            json!({"sub": "bearer"}),
            json!({"sub": "a\nb"}),
            json!({"sub": "ana", "level": [1, 2]}),
            json!({"sub": "ana", "realm": {"roles": [{}]}}),
            json!({"sub": "ana", "realm": {"roles": [""]}}),
        ] {
            assert!(mapping().read(&claims).is_err(), "{claims}");
        }
        let by_email = ClaimMapping { user_claim: "email".into(), ..mapping() };
        let read = |verified| by_email.read(&json!({"email": "ana@corp.example", "email_verified": verified})).is_ok();
        assert_eq!([json!(true), json!(false), json!(null)].map(read), [true, false, false]);
    }
}
