// Preloaded into servers that would otherwise listen on every interface.
import net from "node:net";

const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ...rest) {
  // A handle binds at once. Naming a host would bind later, which some callers do not expect.
  const handle = net._createServerHandle("127.0.0.1", Number(port), 4);
  return listen.call(this, handle, ...rest.filter((argument) => typeof argument === "function"));
};
