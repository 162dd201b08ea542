// Shows the public description, and the one with the model's columns while a token is given.

async function describe(token) {
  const open = await (await fetch("docs/openapi.json")).json();
  if (token === undefined) return open;
  const headers = { Authorization: `Bearer ${token.trim()}` };
  const response = await fetch("openapi.json", { headers }).catch(() => null); // some characters fit no header
  if (response?.ok) return response.json();
  open.info.description = "**The server refused that token.** Press Authorize, log out, and give it again.";
  return open;
}

async function show(token) {
  const description = await describe(token);
  description.servers = [{ url: new URL(".", location.href).href.slice(0, -1) }];
  document.title = description.info.title;
  ui.specActions.updateSpec(JSON.stringify(description));
}

const followToken = () => ({
  statePlugins: {
    auth: {
      wrapActions: {
        authorize: (original) => (given) => {
          original(given);
          show(given.token.value);
        },
        logout: (original) => (names) => {
          original(names);
          show();
        },
      },
    },
  },
});

const ui = SwaggerUIBundle({
  dom_id: "#swagger-ui",
  plugins: [followToken],
  tryItOutEnabled: true,
  validatorUrl: null,
});
show();
