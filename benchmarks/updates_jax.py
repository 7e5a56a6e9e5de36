"""IQL and TD3+BC as one fused JAX step each, in an environment of its own: pip install jax optax.

Prints the seconds of one turn, compilation aside. All of a turn's updates are one compiled loop, and
several runs are one `vmap`.
"""

import json
import sys
import time
from itertools import pairwise

import jax
import jax.numpy as jnp
import optax

N_STEPS, BATCH, DISCOUNT, POLYAK = 20_000, 256, 0.99, 0.005
ADAM = optax.adam(3e-4)
fixed = jax.lax.stop_gradient


def layers(key, sizes):
    keys = jax.random.split(key, len(sizes) - 1)
    return [
        (jax.random.uniform(own, (n_in, n_out), minval=-1) / n_in**0.5, jnp.zeros(n_out))
        for own, (n_in, n_out) in zip(keys, pairwise(sizes), strict=True)
    ]


def mlp(network, *inputs):
    hidden = jnp.concatenate(inputs, axis=1)
    for weight, bias in network[:-1]:
        hidden = jax.nn.relu(hidden @ weight + bias)
    return hidden @ network[-1][0] + network[-1][1]


def q_loss(nets, states, actions, backup):
    return sum(jnp.mean((mlp(q, states, actions) - fixed(backup)) ** 2) for q in nets["q"])


def iql_loss(nets, targets, batch, key, moves_policy):
    states, actions, next_states, rewards = batch
    advantage = jnp.minimum(*(mlp(q, states, actions) for q in targets["q"])) - mlp(nets["v"], states)
    weights = fixed(jnp.minimum(jnp.exp(3 * advantage), 100))
    errors = (actions - jnp.tanh(mlp(nets["policy"], states))) * jnp.exp(-nets["log_std"])
    return (
        jnp.mean(jnp.where(advantage < 0, 0.3, 0.7) * advantage**2)
        + q_loss(nets, states, actions, rewards + DISCOUNT * mlp(nets["v"], next_states))
        + jnp.mean(weights * jnp.sum(errors**2 / 2 + nets["log_std"], axis=1, keepdims=True))
    )


def td3bc_loss(nets, targets, batch, key, moves_policy):
    states, actions, next_states, rewards = batch
    noise = jnp.clip(0.2 * jax.random.normal(key, actions.shape), -0.5, 0.5)
    next_actions = jnp.clip(jnp.tanh(mlp(targets["policy"], next_states)) + noise, -1, 1)
    next_q = jnp.minimum(*(mlp(q, next_states, next_actions) for q in targets["q"]))
    loss = q_loss(nets, states, actions, rewards + DISCOUNT * next_q)
    if moves_policy:
        played = jnp.tanh(mlp(nets["policy"], states))
        value = mlp(fixed(nets["q"][0]), states, played)
        loss += jnp.mean((played - actions) ** 2) - 2.5 * jnp.mean(value) / fixed(jnp.mean(jnp.abs(value)))
    return loss


def main(algorithm, n_states, n_actions, width, n_runs, n_updates):
    is_iql, hidden = algorithm == "iql", [width, width]
    sizes = [n_states, n_actions, n_states, 1]
    table = [jax.random.normal(jax.random.key(n), (N_STEPS, size)) for n, size in enumerate(sizes)]

    def start(key):
        keys = jax.random.split(key, 4)
        nets = {"q": [layers(own, [n_states + n_actions, *hidden, 1]) for own in keys[:2]]}
        nets["policy"] = layers(keys[2], [n_states, *hidden, n_actions])
        if is_iql:
            nets |= {"v": layers(keys[3], [n_states, *hidden, 1]), "log_std": jnp.zeros(n_actions)}
        targets = {name: nets[name] for name in (["q"] if is_iql else ["q", "policy"])}
        return nets, targets, {name: ADAM.init(own) for name, own in nets.items()}, key

    def update(state, moves_policy):
        nets, targets, moments, key = state
        key, for_rows, for_noise = jax.random.split(key, 3)
        rows = jax.random.randint(for_rows, (BATCH,), 0, N_STEPS)
        gradients = jax.grad(iql_loss if is_iql else td3bc_loss)(
            nets, targets, [column[rows] for column in table], for_noise, moves_policy
        )
        nets, moments = dict(nets), dict(moments)
        for name in nets if moves_policy else ["q"]:
            change, moments[name] = ADAM.update(gradients[name], moments[name])
            nets[name] = optax.apply_updates(nets[name], change)
        if moves_policy:
            targets = optax.incremental_update({name: nets[name] for name in targets}, targets, POLYAK)
        return nets, targets, moments, key

    def train(state):
        return jax.lax.fori_loop(0, n_updates // 2, lambda _, own: update(update(own, is_iql), True), state)

    state = start(jax.random.key(0))
    if n_runs > 1:
        state, train = jax.vmap(start)(jax.random.split(jax.random.key(0), n_runs)), jax.vmap(train)
    compiled = jax.jit(train).lower(state).compile()
    started = time.perf_counter()
    jax.block_until_ready(compiled(state))
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
