// Redis as people have it: hosted, behind proxies, and with addresses and secrets that change.

// NOLINTBEGIN(bugprone-suspicious-include): a folder is one unit, so its headers compile once
#include "hosted/acl.cpp"
#include "hosted/addresses.cpp"
#include "hosted/check.cpp"
#include "hosted/cluster_partitions.cpp"
#include "hosted/discovery.cpp"
#include "hosted/example_url.cpp"
#include "hosted/logins.cpp"
#include "hosted/outages.cpp"
#include "hosted/proxies.cpp"
#include "hosted/refused_commands.cpp"
#include "hosted/sentinel_partitions.cpp"
#include "hosted/sharding.cpp"
#include "hosted/tls.cpp"
#include "hosted/urls.cpp"
// NOLINTEND(bugprone-suspicious-include)
