"""Files and generators become a Trace: requests and one prefix tree."""
