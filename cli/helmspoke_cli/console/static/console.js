// The entry point of every page. The server renders all HTML, and these modules keep it current.

import "./clock.js";
import "./copy.js";
import "./deferred.js";
import "./filters.js";
import "./keys.js";
import "./live.js";
import "./questions.js";

// The token is in a cookie by now. Without it, the address is safe to share.
const address = new URL(location);
address.searchParams.delete("token");
history.replaceState(null, "", address);
