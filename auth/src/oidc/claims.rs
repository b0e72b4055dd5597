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
    /// The claims that a token must have, each with one of these values.
    pub required: BTreeMap<String, BTreeSet<String>>,
    /// The services that everyone who logs in may read.
    pub grants: BTreeSet<String>,
}

impl ClaimMapping {
    pub(super) fn validate(&self) -> Result<(), Error> {
        if self.required.iter().any(|(claim, values)| claim.is_empty() || values.contains("")) {
            return Err(Error::Invalid("a required OIDC claim needs a name and a value".to_owned()));
        }
        let roles = self.roles.iter().map(|(_, role)| role.clone()).collect();
        Access { grants: self.grants.clone(), roles, attributes: self.attributes.clone(), ..Access::default() }
            .validate()
    }

    /// A claim that is there and cannot be read refuses the login, since a role or an attribute may restrict.
    pub(super) fn read(&self, claims: &Value) -> Result<(String, Access), Refusal> {
        if self.roles_claim.iter().chain(self.required.keys()).any(|claim| is_left_out(claims, claim)) {
            return Err("the user has too many groups for the issuer to list them in the token: \
                        have it list only the application's groups, or use application roles");
        }
        let has = |claim: &str, allowed: &BTreeSet<String>| {
            values(claims, claim).iter().filter_map(scalar).any(|value| allowed.contains(&value))
        };
        if !self.required.iter().all(|(claim, allowed)| has(claim, allowed)) {
            return Err("the token lacks a required claim, or has another value in it");
        }
        let name =
            find(claims, &self.user_claim).and_then(scalar).ok_or("the token has no claim that names its user")?;
        check_user_name(&name).map_err(|_| "the token's user has a name that no user may have")?;
        // Many issuers let anyone enter an address.
        let rests_on_email = self.user_claim == "email" || self.required.contains_key("email");
        if rests_on_email && find(claims, "email_verified").and_then(scalar).as_deref() != Some("true") {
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

/// Entra ID points to its directory in place of more than 200 groups, or says only that there are some.
fn is_left_out(claims: &Value, name: &str) -> bool {
    let is_announced =
        claims["_claim_names"].get(name).is_some() || name == "groups" && claims.get("hasgroups").is_some();
    is_announced && find(claims, name).is_none()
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
