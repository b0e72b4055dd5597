//! The issuers at which anyone can get a token for any audience. There a token proves no tie to the operator.

use url::Url;

/// An issuer's host with the start of its path, and a claim that can tie its tokens to one organisation.
const OPEN_ISSUERS: &[(&str, &str)] = &[
    ("accounts.google.com", "hd"),
    ("token.actions.githubusercontent.com", "repository_owner_id"),
    ("github.com", "sub"),
    ("gitlab.com", "namespace_id"),
    ("login.microsoftonline.com/common", "tid"),
    ("login.microsoftonline.com/organizations", "tid"),
    ("login.microsoftonline.com/consumers", "sub"),
    ("login.microsoftonline.com/9188040d-6c67-4c5b-b112-36a304b66dad", "sub"),
    ("sts.windows.net/9188040d-6c67-4c5b-b112-36a304b66dad", "sub"),
    ("login.live.com", "sub"),
    ("appleid.apple.com", "sub"),
    ("account.apple.com", "sub"),
    ("facebook.com", "sub"),
    ("linkedin.com", "sub"),
    ("api.login.yahoo.com", "sub"),
    ("id.twitch.tv", "sub"),
    ("discord.com", "sub"),
    ("slack.com", "https://slack.com/team_id"),
    ("login.salesforce.com", "sub"),
    ("orcid.org", "sub"),
    ("huggingface.co", "sub"),
    ("codeberg.org", "sub"),
    ("oauth2.sigstore.dev", "email"),
    ("cognito-identity.amazonaws.com", "sub"),
    ("agent.buildkite.com", "organization_id"),
    ("app.terraform.io", "terraform_organization_id"),
];

/// Every token of an issuer can have the same value in these, so to require one keeps nobody out.
const COMMON_CLAIMS: [&str; 7] = ["iss", "aud", "azp", "email_verified", "ver", "typ", "token_use"];

/// If anyone can join the issuer, a claim that is worth requiring there.
pub(super) fn telling_claim(issuer: &str) -> Option<&'static str> {
    let url = Url::parse(issuer).ok()?;
    let host = url.host_str()?.trim_end_matches('.').trim_start_matches("www.");
    let place = format!("{host}{}/", url.path()).to_lowercase();
    // An enterprise's own issuer at GitHub Actions has its name for a path.
    if host == "token.actions.githubusercontent.com" && url.path() != "/" {
        return None;
    }
    OPEN_ISSUERS.iter().find(|(own, _)| place.starts_with(&format!("{own}/"))).map(|&(_, claim)| claim)
}

pub(super) fn can_tell_users_apart(claim: &str) -> bool {
    !COMMON_CLAIMS.contains(&claim)
}

/// What `iss` may be. Google also writes itself without the scheme.
pub(super) fn spellings(issuer: &str) -> Vec<&str> {
    let bare = issuer.strip_prefix("https://").filter(|&host| host == "accounts.google.com");
    [issuer].into_iter().chain(bare).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_google_has_a_second_spelling() {
        assert_eq!(spellings("https://accounts.google.com"), ["https://accounts.google.com", "accounts.google.com"]);
        assert_eq!(spellings("https://id.example.com"), ["https://id.example.com"]);
    }

    #[test]
    fn a_tenant_of_its_own_is_not_open() {
        let issuers = [
            "https://login.microsoftonline.com/11111111-2222-3333-4444-555555555555/v2.0",
            "https://token.actions.githubusercontent.com/enterprise",
            "https://gitlab.company.example",
        ];
        assert_eq!(issuers.map(telling_claim), [None; 3]);
    }
}
