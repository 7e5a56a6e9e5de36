"""The 24 tasks that come with a goal sentence."""

from dataclasses import dataclass

PREFIX = "MiniHack-"


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    goal: str
    step_limit: int  # in keys

    @property
    def id(self) -> str:
        return f"{PREFIX}{self.name}-v0"


_STAIRS = "Reach the staircase down."
_MONSTER = "Get past any monsters and reach the staircase down."
_TRAP = "Reach the staircase down, avoiding traps."
_DARK = "Explore the dark room and reach the staircase down."
_ULTIMATE = "Explore the dark room, survive its monsters and traps, and reach the staircase down."
_POTION = "Drink the potion to levitate, then cross the lava and reach the staircase down."
_RING = "Put on the ring to levitate, then cross the lava and reach the staircase down."
_LAVA = "Pick up and use an item that lets you levitate or freeze the lava, then reach the staircase down."
_KEY = "Pick up the key, unlock the door and reach the staircase down."
_WAND = "Pick up the wand, zap the minotaur with it and reach the staircase down."
_QUEST = "Freeze the lava with the wand or the horn, survive the monsters and reach the staircase down."

TASKS = {
    task.id: task
    for task in (
        Task("Room-5x5", _STAIRS, 100),
        Task("Room-15x15", _STAIRS, 300),
        Task("Room-Random-5x5", _STAIRS, 100),
        Task("Room-Random-15x15", _STAIRS, 300),
        Task("Room-Monster-5x5", _MONSTER, 100),
        Task("Room-Monster-15x15", _MONSTER, 300),
        Task("Room-Trap-5x5", _TRAP, 100),
        Task("Room-Trap-15x15", _TRAP, 300),
        Task("Room-Dark-5x5", _DARK, 100),
        Task("Room-Dark-15x15", _DARK, 300),
        Task("Room-Ultimate-5x5", _ULTIMATE, 100),
        Task("Room-Ultimate-15x15", _ULTIMATE, 300),
        Task("Eat", "Pick up the apple and eat it.", 250),
        Task("Wear", "Pick up the robe and wear it.", 250),
        Task("LavaCross-Levitate-Potion-Inv-Full", _POTION, 400),
        Task("LavaCross-Levitate-Ring-Inv-Full", _RING, 400),
        Task("LavaCross-Full", _LAVA, 250),
        Task("KeyRoom-S5", _KEY, 200),
        Task("KeyRoom-S15", _KEY, 400),
        Task("KeyRoom-Dark-S5", _KEY, 200),
        Task("KeyRoom-Dark-S15", _KEY, 400),
        Task("WoD-Medium-Full", _WAND, 150),
        Task("Quest-Easy", _QUEST, 500),
        Task("Quest-Medium", _QUEST, 1000),
    )
}
IDS_BY_NAME = {task.name: task.id for task in TASKS.values()}
