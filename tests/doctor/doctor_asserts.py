def raised(findings):
    """The severity of each condition that holds."""
    return {name: one["severity"] for name, one in findings.items() if one["severity"] not in ("ok", "unknown")}


def unknown(findings):
    return {name for name, one in findings.items() if one["severity"] == "unknown"}


def expect(finding, severity, *evidence, fix=""):
    assert finding["severity"] == severity, finding
    assert all(words in finding["evidence"] for words in evidence), finding
    assert fix in finding["fix"], finding
